//! `check`: finds the best answer there is, and starts every chosen path.

use super::{
    Bench, Binding, Checked, Failure, Invocation, Kernel, LaunchOptions, Path, Run,
    cpu::Cpu,
    engine::{Answer, engine},
    pending::Pending,
    selection::{self, Selection},
};
use crate::{
    data::{Location, Tensor, Tolerance},
    ir::{Action, Expr, Role, Space},
    sanitize::{Arg, Buffer},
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

impl Bench {
    /// Gives the writable buffers by name: the reference's, or for CUDA and PTX the first path's.
    ///
    /// GPU paths are only queued, so the check has passed only once [`Self::settle`] has.
    pub fn check(&mut self, owned: Run, expectations: Expectations, at: &Location) -> Checked<Vec<(String, Tensor)>> {
        let run = &owned;
        let mut selection = select(run, &expectations)?;
        let unordered =
            expectations.unordered.iter().map(|name| run.writable(name, "unordered")).collect::<Checked<Vec<_>>>()?;
        let paths = self.choose_paths(run, expectations.paths)?;
        let mut wanted = expectations
            .expect
            .into_iter()
            .map(|(name, tensor)| Wanted::new(run, &name, "expect", tensor))
            .collect::<Checked<Vec<_>>>()?;
        if let Some(oracle) = expectations.oracle {
            wanted.extend(self.consult(oracle, run, &mut selection)?);
        }

        // CPU paths come first, and a finding ends the check: a faulty kernel never reaches the GPU.
        let leader = paths[0];
        let outputs = self.lead(run, leader, &mut selection)?;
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

    /// Runs the first path in full, and under `sample` narrows the selection to what it computed.
    fn lead(&mut self, run: &Run, path: Path, selection: &mut Selection) -> Checked<Vec<(String, Tensor)>> {
        let Some(count) = selection.sample.filter(|_| !path.is_on_gpu()) else { return self.dispatch(run, path) };
        let buffers = Cpu(path).run(run, Some(count), self)?;
        let mut outputs = Vec::new();
        for (index, declared) in run.buffers.iter().enumerate().filter(|(_, declared)| declared.writer.is_some()) {
            keep_computed(selection, index, declared, &buffers[index]);
            outputs.push((declared.name.clone(), Tensor::from_bytes(declared.ty, buffers[index].data().clone())?));
        }
        let elements = |part: &selection::Part| {
            part.ranges.iter().map(Range::len).sum::<usize>() / run.buffers[part.buffer].ty.size()
        };
        let (compared, all) = (
            selection.parts.iter().map(elements).sum::<usize>(),
            outputs.iter().map(|(_, whole)| whole.len()).sum::<usize>(),
        );
        if compared == 0 {
            return Err(Failure::mistake(
                "the sampled workgroups leave no element to compare",
                "sample more of them; an oracle must write the same elements from the same workgroups",
            ));
        }
        self.tally
            .notes
            .push(format!("sampled: {count} of {} workgroups, {compared} of {all} elements", run.steps[0].groups()));
        Ok(outputs)
    }

    fn consult(&mut self, oracle: Oracle, run: &Run, selection: &mut Selection) -> Checked<Vec<Wanted>> {
        let oracle = match oracle {
            Oracle::Run(oracle) => oracle,
            Oracle::Kernel(kernel) => Run::new(&[same_values(kernel, run)], false)?,
        };
        if !oracle.is_scripted() {
            return Err(Failure::mistake("an oracle must be a scripted kernel", "write it with `kernel(…)`"));
        }
        if selection.sample.is_some() {
            require_separable(&oracle)?;
        }
        let buffers = Cpu(Path::Reference).run(&oracle, selection.sample, self)?;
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

/// A sample means something only where each workgroup's results are its own.
fn require_separable(run: &Run) -> Checked<()> {
    let mut entangled = run.steps.len() > 1 || run.steps[0].is_cooperative();
    if let Some(program) = run.steps[0].kernel.program() {
        program.walk(|stmt| {
            if let Action::Let(_, Expr::Atomic(_, element, _)) = &stmt.action {
                entangled |= program.memory(element.memory).space == Space::Global;
            }
        });
    }
    if entangled {
        Err(Failure::mistake(
            "`sample` cannot check workgroups that depend on each other",
            "sample a single launch that has no grid barrier and no atomics on buffers",
        ))
    } else {
        Ok(())
    }
}

/// The elements that a sample wrote; in an `inout`, those that it changed.
fn keep_computed(selection: &mut Selection, index: usize, declared: &super::run::RunBuffer, buffer: &Buffer) {
    let size = declared.ty.size();
    selection.narrow(index, size, |offset| match &declared.initial {
        Some(initial) => initial.bytes()[offset..offset + size] != buffer.data()[offset..offset + size],
        None => buffer.undefined_bytes(offset, size) == 0,
    });
}

/// A launch of `kernel` on what the run starts from.
fn same_values(kernel: Rc<Kernel>, run: &Run) -> Invocation {
    let mut values: BTreeMap<&str, Tensor> =
        run.buffers.iter().filter_map(|buffer| Some((buffer.name.as_str(), buffer.initial.clone()?))).collect();
    for step in &run.steps {
        for (param, arg) in step.kernel.signature().params.iter().zip(&step.args) {
            if let Arg::Value(bytes) = arg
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
