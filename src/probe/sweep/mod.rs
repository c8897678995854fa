//! Tries a function of at most 32 bits on every input, or on an even sample, and measures its error.

mod answer;
mod errors;
mod inputs;
mod packed;
mod subject;
#[cfg(test)]
mod tests;

pub use errors::{ErrorStats, Example};
pub use inputs::{Extent, Inputs};

use super::{
    ProbeError,
    execute::{SuiteLoader, TestId, WorkQueue, on_script_thread, run_in_parallel},
    refuse,
};
use crate::{
    base::Source,
    check::{Case, CheckContext, Checked, Failure, Path, StartedRun},
    data::{Bound, Tensor, Tolerance},
    finding::Kind,
    ir::Param,
    script::{Settings, Verdict, guarded},
};
use answer::Answer;
use packed::{Answers, CHECKSUMS, LOW_BITS, Pipeline};
use std::sync::Arc;
use subject::{Function, Subject};

/// The inputs of one trip to the GPU.
const CHUNK: u64 = 1 << 24;

pub struct Sweep<'a> {
    pub settings: &'a Settings,
    pub jobs: usize,
    /// Either all ours or all a back end's, since the two have other answers.
    pub paths: &'a [Path],
    pub extent: Extent,
    /// A tolerance that replaces the check's own.
    pub ulp: Option<u64>,
}

pub struct SweepResult {
    pub inputs: Inputs,
    pub tolerance: Tolerance,
    pub errors: Vec<(Path, ErrorStats)>,
}

impl Sweep<'_> {
    /// Sweeps the test's first check. `source` stands in for its file; `progress` gets how many inputs are done, of how many.
    pub fn run(
        &self,
        test: &TestId,
        source: Option<&Arc<Source>>,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<SweepResult, ProbeError> {
        let (inputs, tolerance, ty) = on_script_thread(|| {
            let (case, mut context) = self.load(test, source)?;
            let subject = Subject::new(&case).map_err(|failure| failure.at(&case.at))?;
            let inputs =
                Inputs::new(subject.operands.iter().map(Tensor::ty).collect(), self.extent, self.settings.seed)?;
            if self.paths.contains(&Path::Reference) && (!case.is_scripted() || case.expectations.oracle.is_none()) {
                let fix = "choose another path, or for a scripted kernel state the answer with `--against` or `oracle`";
                return refuse("the reference gives the answer, so it has nothing to be compared with", fix);
            }
            subject.require_lanewise(inputs.block(), &mut context)?;
            let Param { name, ty, .. } = subject.function.result;
            let Bound { tolerance: own, abs_by_lane } = case.expectations.bound(&name);
            if abs_by_lane.is_some() && self.ulp.is_none() {
                return refuse("a tolerance for each lane does not fit a sweep's inputs", "give `--ulp`");
            }
            let own = if context.follows_backend_rules && own == case.expectations.tolerance {
                context.tolerance_of_backend(&case.expectations)?
            } else {
                own
            };
            Ok((inputs, self.ulp.map_or(own, Tolerance::Ulp).for_type(ty), ty))
        })?;
        let packs = inputs.is_exhaustive() && inputs.count >= CHUNK && ty.size() <= 4;
        let packed: Vec<Path> =
            self.paths.iter().copied().filter(|path| packs && path.is_on_gpu() && !path.is_backend()).collect();
        let chunk = if packed.is_empty() { inputs.block() as u64 } else { CHUNK };

        let work = |queue: &WorkQueue<Checked<Vec<ErrorStats>>>| {
            let work = || {
                let (case, context) = self.load(test, source)?;
                let mut worker = Worker::new(&Subject::new(&case)?, &inputs, chunk, tolerance, context)?;
                // The GPU works on the next chunk while this thread judges one.
                let next =
                    |worker: &mut Worker| queue.next().map(|index| worker.begin(index * chunk, &packed)).transpose();
                let mut ahead = next(&mut worker)?;
                while let Some(current) = ahead.take() {
                    ahead = next(&mut worker)?;
                    queue.send(Ok(worker.judge(current, self.paths)?));
                }
                Ok(())
            };
            if let Err(failure) = guarded(work).flatten() {
                queue.close();
                queue.send(Err(failure));
            }
        };
        let mut errors: Vec<_> = self.paths.iter().map(|&path| (path, ErrorStats::new(ty, tolerance))).collect();
        let (mut done, mut failure) = (0, None);
        run_in_parallel(inputs.count / chunk, self.jobs, work, |message| {
            match message {
                Ok(parts) => errors.iter_mut().zip(&parts).for_each(|((_, all), part)| all.merge(part)),
                Err(first) => _ = failure.get_or_insert(first),
            }
            done += chunk;
            progress(done, inputs.count);
            Ok(())
        })?;
        match failure {
            Some(failure) => Err(failure.into()),
            None if errors.iter().any(|(_, errors)| errors.compared != inputs.count) => {
                Err(Failure::internal("the sweep missed some inputs").into())
            }
            None => Ok(SweepResult { inputs, tolerance, errors }),
        }
    }

    fn load(&self, test: &TestId, source: Option<&Arc<Source>>) -> Checked<(Case, CheckContext)> {
        // The test runs only to show its check.
        let settings = Settings { paths: Some(vec![Path::Emulator]), ..self.settings.clone() };
        let mut loader = SuiteLoader::new(&settings);
        source.map(|source| loader.load(source.clone())).transpose()?;
        let (result, record) = loader.record(test);
        match (record.checks.into_iter().next(), result.verdict) {
            (Some(check), _) => match check.outcome {
                Err(failure) if failure.kind() != Kind::Mismatch => Err(failure),
                _ => {
                    let mut context = loader.context();
                    context.follows_backend_rules = self.paths.iter().any(|path| path.is_backend());
                    Ok((check.case, context))
                }
            },
            (None, Verdict::Failed(failure)) => Err(failure),
            (None, _) => Err(Failure::mistake("the test makes no `check`", "choose one that does, with `--filter`")),
        }
    }
}

/// One thread's kernels.
struct Worker<'a> {
    inputs: &'a Inputs,
    chunk: u64,
    tolerance: Tolerance,
    /// Both for one block.
    function: Function,
    answer: Answer,
    pipeline: Pipeline,
    context: CheckContext,
}

/// A chunk's first input, and its run on each path that packs.
struct Chunk(u64, Vec<(Path, StartedRun)>);

impl<'a> Worker<'a> {
    fn new(
        subject: &Subject,
        inputs: &'a Inputs,
        chunk: u64,
        tolerance: Tolerance,
        context: CheckContext,
    ) -> Checked<Self> {
        let [function, answer] = [&subject.function, &subject.answer].map(|function| function.resized(inputs.block()));
        let pipeline = Pipeline::new(subject.function.resized(chunk as usize)?, inputs)?;
        let answer = if context.follows_backend_rules { Answer::Kernel(answer?) } else { Answer::new(answer?) };
        Ok(Self { inputs, chunk, tolerance, function: function?, answer, pipeline, context })
    }

    fn begin(&mut self, first: u64, packed: &[Path]) -> Checked<Chunk> {
        // The time limit is for each chunk.
        self.context = self.context.fresh(self.context.deadline.limit);
        let wanted = &[CHECKSUMS, LOW_BITS][..if self.tolerance == Tolerance::EXACT { 1 } else { 2 }];
        let begin = |&path: &Path| Ok((path, self.context.begin(self.pipeline.run(first)?, path, wanted)?));
        Ok(Chunk(first, packed.iter().map(begin).collect::<Checked<_>>()?))
    }

    fn judge(&mut self, Chunk(first, begun): Chunk, paths: &[Path]) -> Checked<Vec<ErrorStats>> {
        let Self { inputs, function, answer, pipeline, context, .. } = self;
        let finish = |(path, begun): (Path, StartedRun)| Ok((path, begun.finish(context)?, None::<Tensor>));
        let mut packed = begun.into_iter().map(finish).collect::<Checked<Vec<_>>>()?;
        let (mut errors, len) =
            (vec![ErrorStats::new(function.result.ty, self.tolerance); paths.len()], inputs.block());
        for (block, start) in (first..first + self.chunk).step_by(len).enumerate() {
            let numbers = start..start + len as u64;
            let want = answer.of(inputs, numbers.clone(), context)?;
            let answers = std::cell::LazyCell::new(|| Answers::new(&want));
            for (&path, errors) in paths.iter().zip(&mut errors) {
                errors.compared += len as u64;
                let got = match packed.iter_mut().find(|(packing, ..)| *packing == path) {
                    None => function.apply(&inputs.tensors(numbers.clone())?, path, context)?,
                    Some((_, parts, whole)) => {
                        let words = block * answers.words()..(block + 1) * answers.words();
                        let low_bits = parts.get(1).map_or(&[][..], |low_bits| &low_bits.bytes().as_chunks().0[words]);
                        if let Some(differences) = answers.differences(low_bits, parts[0].at(block).bits) {
                            for (lane, got) in differences {
                                errors.add(start + lane as u64, got.into(), answers.bits[lane].into());
                            }
                            continue;
                        }
                        let whole = match whole {
                            Some(whole) => whole,
                            None => {
                                let begun = context.begin(pipeline.run(first)?, path, &[&function.result.name])?;
                                whole.insert(begun.finish(context)?.swap_remove(0))
                            }
                        };
                        whole.slice(block * len..(block + 1) * len)
                    }
                };
                let lanes = got.iter().zip(want.iter()).zip(start..).take(if got == want { 0 } else { len });
                for ((got, want), number) in lanes.filter(|((got, want), _)| got.bits != want.bits) {
                    errors.add(number, got.bits, want.bits);
                }
            }
        }
        Ok(errors)
    }
}
