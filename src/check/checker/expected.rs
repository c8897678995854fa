//! What a check asks for: the values that its buffers should hold, given or computed by an oracle, and how closely.

use super::sample::{keep_computed, require_separable};
use crate::{
    array,
    check::{
        Binding, CheckContext, Checked, Failure, Invocation, Kernel, LaunchOptions, Path, Run,
        engines::{require_written, run_on_cpu},
        launch::{Part, RunBuffer, Selection, require_within},
    },
    data::{Bound, Scalar, Tensor, Tolerance, Type},
    finding::{Finding, Kind, Waiver},
    ir::{Op, Role},
    sanitize::Arg,
};
use std::{collections::BTreeMap, ops::Range, rc::Rc};

#[derive(Clone)]
pub enum Oracle {
    /// Takes the run's own values, by parameter name.
    Kernel(Rc<Kernel>),
    Run(Run),
}

#[derive(Clone)]
pub struct Expectations {
    pub tolerance: Tolerance,
    /// The operation whose bound that is, if the check states none.
    pub approximate: Option<Op>,
    /// For the outputs that have a tolerance of their own.
    pub bounds: Vec<(String, Bound)>,
    pub expect: Vec<(String, Tensor)>,
    pub oracle: Option<Oracle>,
    pub ranges: Vec<(String, Vec<Range<usize>>)>,
    /// Groups of buffers whose rows may come in any order. A row has its part of each buffer of the group.
    pub unordered: Vec<Vec<String>>,
    /// Buffers that are meant to go uncompared.
    pub scratch: Vec<String>,
    pub paths: Option<Vec<Path>>,
    pub sample: Option<usize>,
    pub allow: Vec<Waiver>,
}

impl Expectations {
    /// No more than that the paths agree.
    pub fn within(tolerance: Tolerance) -> Self {
        let (bounds, expect, oracle, ranges, unordered, scratch, paths, sample, allow) = Default::default();
        Self { tolerance, approximate: None, bounds, expect, oracle, ranges, unordered, scratch, paths, sample, allow }
    }

    /// The same, within the bound of the one approximate operation whose results are compared.
    pub fn within_bound(approximate: Option<(Op, Type)>) -> Self {
        let tolerance = Tolerance::Ulp(approximate.map_or(0, |(op, ty)| op.bound(ty)));
        Self { approximate: approximate.map(|(op, _)| op), ..Self::within(tolerance) }
    }

    pub fn bound(&self, buffer: &str) -> Bound {
        self.bounds.iter().find(|(name, _)| name == buffer).map_or(self.tolerance.into(), |(_, own)| own.clone())
    }

    pub fn is_unordered(&self, buffer: &str) -> bool {
        self.unordered.iter().flatten().any(|name| name == buffer)
    }
}

/// What a buffer should hold, and who says so.
pub(super) struct Expected {
    pub buffer: usize,
    pub source: &'static str,
    pub tensor: Tensor,
    /// The same before it was rounded to the buffer's type.
    pub exact: Tensor,
    /// It is the answer of the very run that is under test.
    pub is_own: bool,
}

impl CheckContext {
    /// Also gives the launch that the oracle made.
    ///
    /// An oracle that is run on the wrong grid leaves an output unwritten, goes out of bounds or races. After one of
    /// those findings the other grid is tried. An oracle with one thread for each row, for instance, goes out of bounds
    /// on its default grid, which has one for each element.
    pub(super) fn run_oracle_kernel(
        &mut self,
        oracle: Rc<Kernel>,
        run: &Run,
        selection: &mut Selection,
    ) -> Checked<(Run, Vec<Expected>)> {
        let mut launch = same_values(oracle, run);
        let (first, second) = grids_to_try(&launch, run);
        let mut run_on = |grid: [u32; 3]| -> Checked<_> {
            (launch.options.grid, launch.options.has_default_grid) = (Some(grid), grid[1..] == [1, 1]);
            let oracle = Run::single(launch.clone())?;
            self.run_oracle(&oracle, run, selection).map(|answers| (oracle, answers))
        };
        let suggests_wrong_grid =
            |finding: &Finding| matches!(finding.kind(), Kind::Unwritten | Kind::OutOfBounds | Kind::Race);
        match (run_on(first), second) {
            (Err(failure), Some(second)) if failure.findings.iter().all(suggests_wrong_grid) => {
                run_on(second).or(Err(failure))
            }
            (outcome, _) => outcome,
        }
    }

    pub(super) fn run_oracle(&mut self, oracle: &Run, run: &Run, selection: &mut Selection) -> Checked<Vec<Expected>> {
        if !oracle.is_scripted() {
            return Err(Failure::mistake("an oracle must be a scripted kernel", "write it with `kernel(…)`"));
        }
        if selection.sample.is_some() {
            require_separable(oracle)?;
        }
        let buffers = run_on_cpu(oracle, Path::Reference, selection.sample, self)?;
        let mut expected = Vec::new();
        for (index, declared) in oracle.written() {
            // An oracle of several steps has scratch buffers of its own.
            if oracle.is_sequence && run.writable(&declared.name, "oracle").is_err() {
                continue;
            }
            let lanes = Tensor::from_bytes(declared.ty, buffers[index].data().clone())?;
            let answer = Expected::new(run, &declared.name, "oracle", lanes)?;
            if selection.sample.is_some() {
                keep_computed(selection, answer.buffer, declared, &buffers[index]);
            } else {
                // The oracle's elements may be wider than the run's.
                let scaled = |byte: usize| byte / answer.tensor.ty().size() * declared.ty.size();
                let compared = selection.parts.iter().filter(|part| part.buffer == answer.buffer);
                let ranges =
                    compared.flat_map(|part| &part.ranges).map(|it| scaled(it.start)..scaled(it.end)).collect();
                require_written(
                    oracle,
                    &Selection { parts: vec![Part { buffer: index, ranges }], sample: None },
                    &buffers,
                )?;
            }
            expected.push(answer);
        }
        if expected.is_empty() {
            let fix = "give its outputs the same names";
            return Err(Failure::mistake("the oracle writes none of the run's buffers", fix));
        }
        if oracle.is_same_as(run) {
            expected.iter_mut().for_each(|answer| answer.is_own = true);
        }
        Ok(expected)
    }
}

impl Expected {
    pub fn new(run: &Run, name: &str, source: &'static str, tensor: Tensor) -> Checked<Self> {
        let buffer = run.writable(name, source)?;
        let (ty, shape) = run.writable_layout(name, source)?;
        // A C++ `bool` is a byte.
        let given = match (tensor.ty(), ty) {
            (Type::Bool, Type::U8) if !run.is_scripted() => tensor.bools_as_bytes()?,
            _ => tensor,
        };
        if given.len() == shape.lanes() && !given.shape().fits(&shape) {
            let message = format!("`{name}` has the shape {shape}, but `{source}` gives {}", given.shape());
            return Err(Failure::mistake(
                message,
                "give the buffer's shape; `t.permute(axes)` reorders a tensor's axes",
            ));
        }
        let Some(tensor) = as_expected(&given, ty)?.filter(|tensor| tensor.len() == shape.lanes()) else {
            let (len, given_len, given_ty) = (shape.lanes(), given.len(), given.ty());
            let message = format!("`{name}` is {len} elements of {ty}, but `{source}` gives {given_len} of {given_ty}");
            let cast = format!(
                "`t.cast({0})` converts a tensor, and `t.view({0})` reinterprets its bytes",
                ty.constant_name()
            );
            return Err(Failure::mistake(
                message,
                if len == given_len { cast } else { "give the whole buffer".into() },
            ));
        };
        Ok(Self { buffer, source, tensor, exact: given, is_own: false })
    }
}

/// Expected values as lanes of `ty`. Any float is rounded, and so that indices and sums can be expected, a 64-bit
/// integer is narrowed if it fits. `None` for any other pair of types.
pub fn as_expected(values: &Tensor, ty: Type) -> Checked<Option<Tensor>> {
    let from = values.ty();
    if from != ty && from.is_int() && from.size() == 8 && ty.is_int() {
        values.iter().try_for_each(|lane| Scalar::new(ty, lane.number()).map(drop))?;
    } else if from != ty && !(from.is_float() && ty.is_float()) {
        return Ok(None);
    }
    Ok(Some(if from == ty { values.clone() } else { array::cast(values, ty)? }))
}

pub(super) fn select(run: &Run, expectations: &Expectations) -> Checked<Selection> {
    let mut selection = Selection::everything(run);
    for (name, ranges) in &expectations.ranges {
        let index = run.writable(name, "ranges")?;
        require_within(&format!("`{name}`"), run.buffers[index].ty, run.buffers[index].len, ranges)?;
        selection.parts.iter_mut().filter(|part| part.buffer == index).for_each(|part| part.ranges = ranges.clone());
    }
    for name in &expectations.scratch {
        let index = run.writable(name, "scratch")?;
        selection.parts.retain(|part| part.buffer != index);
    }
    if let Some(count) = expectations.sample
        && (run.steps.len() > 1 || (count as u64) < run.steps[0].groups())
    {
        require_separable(run)?;
        selection.sample = Some(count);
    }
    Ok(selection)
}

/// A launch of `kernel` on what the run starts from.
fn same_values(kernel: Rc<Kernel>, run: &Run) -> Invocation {
    let named = run.buffers.iter().flat_map(|it| it.aliases.iter().chain([&it.name]).map(move |name| (name, it)));
    let binding =
        |buffer: &RunBuffer| buffer.initial.clone().map(Binding::Data).or(buffer.constant.map(Binding::Constant));
    let mut values: BTreeMap<&str, Binding> =
        named.filter_map(|(name, it)| Some((name.as_str(), binding(it)?))).collect();
    for step in &run.steps {
        for (param, arg) in step.kernel.signature().params.iter().zip(&step.args) {
            if let (Role::Scalar, Arg::Value(bytes)) = (param.role, arg)
                && let Ok(value) = Tensor::from_bytes(param.ty, bytes.clone())
            {
                values.entry(&param.name).or_insert(Binding::Data(value));
            }
        }
    }
    let signature = kernel.signature();
    let taken = signature.params.iter().filter(|param| param.role != Role::Output);
    let bindings =
        taken.filter_map(|param| Some((param.name.clone(), values.get(param.name.as_str())?.clone()))).collect();
    Invocation { at: signature.at.clone(), bindings, options: LaunchOptions::default(), kernel }
}

/// An oracle is written either for its default grid or for the grid of the launch under test. The
/// latter comes first only if it is no smaller, so that a launch of too few workgroups is still caught.
fn grids_to_try(oracle: &Invocation, run: &Run) -> ([u32; 3], Option<[u32; 3]>) {
    let default = oracle.grid();
    match &run.steps[..] {
        [step] if step.grid != default => {
            let is_alike = step.kernel.signature().workgroup == oracle.kernel.signature().workgroup;
            if is_alike && step.groups() >= default[0].into() {
                (step.grid, Some(default))
            } else {
                (default, Some(step.grid))
            }
        }
        _ => (default, None),
    }
}
