//! Which inputs may be shown beside a wrong lane as that lane's own.
//!
//! An equal length is not enough: lane `i` of a matrix product has little to do with `a[i]`. So a random half of an
//! input's lanes are changed, and the other half of the output must stay as it was.

use super::TIME_LIMIT;
use crate::{
    check::{CheckContext, Path, Run, compare::Comparison, engines::run_on_cpu},
    data::{Rng, Tensor},
};

const INPUTS_SHOWN: usize = 4;

impl Comparison<'_> {
    pub(in crate::check) fn lanewise_inputs(&self, context: &CheckContext) -> Vec<usize> {
        let (own, len, coin) = (self.part.buffer, self.buffer().len, Rng::new(0));
        let is_kept = |lane: usize| coin.ahead(lane) & 1 == 0;
        let path = if self.run.is_scripted() { Path::Reference } else { Path::Emulator };
        let context = &mut context.fresh(TIME_LIMIT.min(context.deadline.left() / 4));
        let mut answer = |run: &Run| {
            let buffers = (!self.is_sampled).then(|| run_on_cpu(run, path, None, context))?.ok()?;
            Tensor::from_bytes(self.buffer().ty, buffers[own].data().clone()).ok()
        };
        let mut before = None;
        let mut is_lanewise = |index: usize, lanes: &Tensor| {
            // A neighbour's value is as valid as a lane's own, even where it is an index.
            let changed = |lane| lanes.at(if is_kept(lane) { lane } else { (lane + 1) % len }).bits;
            let mut run = self.run.clone();
            run.buffers[index].initial = Tensor::tabulate(lanes.ty(), len, changed).ok();
            let before = before.get_or_insert_with(|| answer(self.run)).clone()?;
            let after = answer(&run)?;
            Some((0..len).all(|lane| !is_kept(lane) || before.at(lane) == after.at(lane)))
        };
        let inputs =
            self.run.buffers.iter().enumerate().filter(|(_, input)| input.len == len && self.order.is_in_place());
        let inputs = inputs.filter_map(|(index, input)| Some((index, input.initial.as_ref()?))).take(INPUTS_SHOWN);
        inputs
            .filter(|&(index, lanes)| index == own || is_lanewise(index, lanes) == Some(true))
            .map(|(index, _)| index)
            .collect()
    }
}
