//! What a check asks for: the values that its buffers should hold, given or computed by an oracle, and how closely.

use super::sample::{keep_computed, require_separable};
use crate::{
    check::{
        Binding, CheckContext, Checked, Failure, Invocation, Kernel, LaunchOptions, Path, Run,
        engines::run_on_cpu,
        launch::{Selection, require_within},
    },
    data::{Tensor, Tolerance, Type},
    finding::{Finding, Kind},
    ir::Role,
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
    pub expect: Vec<(String, Tensor)>,
    pub oracle: Option<Oracle>,
    pub ranges: Vec<(String, Vec<Range<usize>>)>,
    /// Buffers whose elements may come in any order.
    pub unordered: Vec<String>,
    pub paths: Option<Vec<Path>>,
    pub sample: Option<usize>,
}

impl Expectations {
    /// No more than that the paths agree.
    pub fn within(tolerance: Tolerance) -> Self {
        let (expect, oracle, ranges, unordered, paths, sample) = Default::default();
        Self { tolerance, expect, oracle, ranges, unordered, paths, sample }
    }
}

/// What a buffer should hold, and who says so.
pub(super) struct Expected {
    pub buffer: usize,
    pub source: &'static str,
    pub tensor: Tensor,
}

impl CheckContext {
    /// Also gives the grid that the oracle ran on.
    ///
    /// An oracle that is run on the wrong grid leaves an output unwritten, goes out of bounds or races. After one of
    /// those findings the other grid is tried. An oracle with one thread for each row, for instance, goes out of bounds
    /// on its default grid, which has one for each element.
    pub(super) fn run_oracle_kernel(
        &mut self,
        oracle: Rc<Kernel>,
        run: &Run,
        selection: &mut Selection,
    ) -> Checked<([u32; 3], Vec<Expected>)> {
        let mut launch = same_values(oracle, run);
        let (first, second) = grids_to_try(&launch, run);
        let mut run_on = |grid| -> Checked<_> {
            launch.options.grid = Some(grid);
            Ok((grid, self.run_oracle(&Run::single(launch.clone())?, run, selection)?))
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
        for (declared, buffer) in oracle.buffers.iter().zip(buffers).filter(|(declared, _)| declared.writer.is_some()) {
            // An oracle of several steps has scratch buffers of its own.
            if oracle.is_sequence && run.writable(&declared.name, "oracle").is_err() {
                continue;
            }
            let answer =
                Expected::new(run, &declared.name, "oracle", Tensor::from_bytes(declared.ty, buffer.data().clone())?)?;
            if selection.sample.is_some() {
                keep_computed(selection, answer.buffer, declared, &buffer);
            }
            expected.push(answer);
        }
        if expected.is_empty() {
            let fix = "give its outputs the same names";
            return Err(Failure::mistake("the oracle writes none of the run's buffers", fix));
        }
        Ok(expected)
    }
}

impl Expected {
    pub fn new(run: &Run, name: &str, source: &'static str, tensor: Tensor) -> Checked<Self> {
        let buffer = run.writable(name, source)?;
        let declared = &run.buffers[buffer];
        // A C++ `bool` is a byte.
        let tensor = match (tensor.ty(), declared.ty) {
            (Type::Bool, Type::U8) if !run.is_scripted() => tensor.bools_as_bytes()?,
            _ => tensor,
        };
        if (tensor.ty(), tensor.len()) != (declared.ty, declared.len) {
            let message = format!(
                "`{name}` is {} elements of {}, but `{source}` gives {} of {}",
                declared.len,
                declared.ty,
                tensor.len(),
                tensor.ty()
            );
            let fix = "give the whole buffer, in its own type; `t.view(TYPE)` reinterprets a tensor";
            return Err(Failure::mistake(message, fix));
        }
        Ok(Self { buffer, source, tensor })
    }
}

pub(super) fn select(run: &Run, expectations: &Expectations) -> Checked<Selection> {
    let mut selection = Selection::everything(run);
    for (name, ranges) in &expectations.ranges {
        let index = run.writable(name, "ranges")?;
        require_within(&format!("`{name}`"), run.buffers[index].ty, run.buffers[index].len, ranges)?;
        selection.parts.iter_mut().filter(|part| part.buffer == index).for_each(|part| part.ranges = ranges.clone());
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
    let mut values: BTreeMap<&str, Tensor> =
        named.filter_map(|(name, buffer)| Some((name.as_str(), buffer.initial.clone()?))).collect();
    for step in &run.steps {
        for (param, arg) in step.kernel.signature().params.iter().zip(&step.args) {
            if let (Role::Scalar, Arg::Value(bytes)) = (param.role, arg)
                && let Ok(value) = Tensor::from_bytes(param.ty, bytes.clone())
            {
                values.entry(&param.name).or_insert(value);
            }
        }
    }
    let signature = kernel.signature();
    let taken = signature.params.iter().filter(|param| param.role != Role::Output);
    let bindings = taken
        .filter_map(|param| Some((param.name.clone(), Binding::Data(values.get(param.name.as_str())?.clone()))))
        .collect();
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
