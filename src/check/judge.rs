//! `check`: finds the best answer there is, and starts every chosen path.

use super::{
    Binding, Checked, Checker, Failure, Invocation, Kernel, LaunchOptions, Path, Run,
    cpu::Cpu,
    engine::{Answer, engine},
    pending::Pending,
    sample::{keep_computed, require_separable},
    selection::{self, Selection},
};
use crate::{
    base::Location,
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

/// What a buffer should hold, and who says so.
pub(super) struct Wanted {
    pub buffer: usize,
    pub author: &'static str,
    pub tensor: Tensor,
}

impl Checker {
    /// Gives the writable buffers by name: the reference's, or for CUDA and PTX the first path's.
    ///
    /// GPU paths are only queued, so the check has passed only once [`Self::settle`] has.
    pub fn check(&mut self, owned: Run, expectations: Expectations, at: &Location) -> Checked<Vec<(String, Tensor)>> {
        let run = &owned;
        let mut selection = select(run, &expectations)?;
        let unordered =
            expectations.unordered.iter().map(|name| run.writable(name, "unordered")).collect::<Checked<Vec<_>>>()?;
        let paths = self.choose_paths(run, expectations.paths)?;
        let ranged = expectations.ranges.iter().map(|(name, _)| run.writable(name, "ranges"));
        let (ranged, mut paired) = (ranged.collect::<Checked<Vec<_>>>()?, Vec::new());
        let mut wanted = expectations
            .expect
            .into_iter()
            .map(|(name, tensor)| Wanted::new(run, &name, "expect", tensor))
            .collect::<Checked<Vec<_>>>()?;
        if let Some(oracle) = expectations.oracle {
            let (grid, answers) = match oracle {
                Oracle::Run(oracle) => (oracle.steps[0].grid, self.run_oracle(&oracle, run, &mut selection)?),
                Oracle::Kernel(kernel) => self.run_oracle_kernel(kernel, run, &mut selection)?,
            };
            if grid == run.steps[0].grid {
                paired.extend(answers.iter().map(|answer| answer.buffer));
            }
            wanted.extend(answers);
        }

        // CPU paths come first, and a finding ends the check: a faulty kernel never reaches the GPU.
        let leader = paths[0];
        let outputs = match selection.sample.filter(|_| !leader.is_on_gpu()) {
            Some(count) => self.sample(run, (leader, count), &mut selection, [&paired, &ranged])?,
            None => self.dispatch(run, leader)?,
        };
        let led = selection.parts.iter().zip(&outputs).map(|(part, (_, whole))| part.cut(whole)).collect();
        let mut answers = vec![(leader, Answer::Given(led))];
        for &path in &paths[1..] {
            answers.push((path, engine(path).start(run, &selection, self)?));
        }
        let tolerance = expectations.tolerance;
        self.enqueue(Pending { run: owned, selection, wanted, answers, tolerance, unordered, at: at.clone() })?;
        Ok(outputs)
    }

    fn choose_paths(&self, run: &Run, asked: Option<Vec<Path>>) -> Checked<Vec<Path>> {
        let mut paths = asked.or_else(|| self.paths.clone()).unwrap_or_else(|| Path::defaults(run, &self.devices));
        if paths.iter().any(|path| path.is_on_gpu()) {
            self.devices.gpu()?;
        }
        paths.retain(|&path| path != Path::Reference);
        if run.is_scripted() {
            paths.push(Path::Reference);
        } else if paths.is_empty() {
            paths.push(Path::Emulator);
        }
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// Also gives the grid that the oracle ran on.
    fn run_oracle_kernel(
        &mut self,
        oracle: Rc<Kernel>,
        run: &Run,
        selection: &mut Selection,
    ) -> Checked<([u32; 3], Vec<Wanted>)> {
        let mut launch = same_values(oracle, run);
        let (first, second) = grids_to_try(&launch, run);
        let mut run_on = |grid| -> Checked<_> {
            launch.options.grid = Some(grid);
            Ok((grid, self.run_oracle(&Run::new(std::slice::from_ref(&launch), false)?, run, selection)?))
        };
        let is_misfit = |finding: &Finding| matches!(finding.kind(), Kind::Unwritten | Kind::OutOfBounds | Kind::Race);
        match (run_on(first), second) {
            (Err(failure), Some(second)) if failure.findings.iter().all(is_misfit) => run_on(second).or(Err(failure)),
            (outcome, _) => outcome,
        }
    }

    fn run_oracle(&mut self, oracle: &Run, run: &Run, selection: &mut Selection) -> Checked<Vec<Wanted>> {
        if !oracle.is_scripted() {
            return Err(Failure::mistake("an oracle must be a scripted kernel", "write it with `kernel(…)`"));
        }
        if selection.sample.is_some() {
            require_separable(oracle)?;
        }
        let buffers = Cpu(Path::Reference).run(oracle, selection.sample, self)?;
        let mut wanted = Vec::new();
        for (declared, buffer) in oracle.buffers.iter().zip(buffers).filter(|(declared, _)| declared.writer.is_some()) {
            // An oracle of several steps has scratch buffers of its own.
            if oracle.is_sequence && run.writable(&declared.name, "oracle").is_err() {
                continue;
            }
            let answer =
                Wanted::new(run, &declared.name, "oracle", Tensor::from_bytes(declared.ty, buffer.data().clone())?)?;
            if selection.sample.is_some() {
                keep_computed(selection, answer.buffer, declared, &buffer);
            }
            wanted.push(answer);
        }
        if wanted.is_empty() {
            return Err(Failure::mistake(
                "the oracle writes none of the run's buffers",
                "give its outputs the same names",
            ));
        }
        Ok(wanted)
    }
}

impl Wanted {
    fn new(run: &Run, name: &str, author: &'static str, tensor: Tensor) -> Checked<Self> {
        let buffer = run.writable(name, author)?;
        let declared = &run.buffers[buffer];
        // A C++ `bool` is a byte.
        let tensor = match (tensor.ty(), declared.ty) {
            (Type::Bool, Type::U8) if !run.is_scripted() => tensor.bools_as_bytes()?,
            _ => tensor,
        };
        if (tensor.ty(), tensor.len()) != (declared.ty, declared.len) {
            let message = format!(
                "`{name}` is {} elements of {}, but `{author}` gives {} of {}",
                declared.len,
                declared.ty,
                tensor.len(),
                tensor.ty()
            );
            return Err(Failure::mistake(
                message,
                "give the whole buffer, in its own type; `t.view(TYPE)` reinterprets a tensor",
            ));
        }
        Ok(Self { buffer, author, tensor })
    }
}

fn select(run: &Run, expectations: &Expectations) -> Checked<Selection> {
    let mut selection = Selection::everything(run);
    for (name, ranges) in &expectations.ranges {
        let index = run.writable(name, "ranges")?;
        selection::require_within(&format!("`{name}`"), run.buffers[index].ty, run.buffers[index].len, ranges)?;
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
