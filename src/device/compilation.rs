//! Source text to code. Generated kernels are compiled many to a module, which is several times faster.

use super::{
    Cache, Code, CompileJob, DeviceError, PendingCode, Toolkit, code::Bundle, pool::Work, process::Process,
    protocol::Request,
};
use crate::{base::RunContext, sanitize::Deadline};
use blake3::Hash;
use itertools::Itertools;
use std::{sync::Arc, time::Duration};

/// The assembler's optimizer crashes on about one random kernel in 50,000, which it takes at this level.
const LESS_OPTIMIZED: &str = "--opt-level=1";

pub(super) struct Compilation {
    /// `None` for PTX, which goes to the driver's assembler.
    pub nvrtc: Option<Toolkit>,
    pub job: CompileJob,
    /// For a generated kernel, the pieces that come before its own text. The first is the file's header.
    pub common: Option<Vec<String>>,
    /// Set once it has been in a batch that failed.
    pub runs_alone: bool,
    pub limit: Duration,
    pub run: RunContext,
    pub cache: Arc<Cache>,
    pub key: Option<Hash>,
    pub promise: PendingCode,
}

pub(super) type Pieces<'a> = Option<&'a [&'a str]>;

impl Compilation {
    pub fn new(job: CompileJob, common: Pieces, limit: Duration, cache: Arc<Cache>) -> Self {
        let common = common.map(|common| common.iter().map(|piece| piece.to_string()).collect());
        let (run, promise) = (RunContext::current(), PendingCode::new());
        Self { nvrtc: None, job, common, runs_alone: false, limit, run, cache, key: None, promise }
    }

    /// A user's own PTX is left as it is, since the crash is theirs to know of.
    fn can_optimize_less(&self) -> bool {
        self.nvrtc.is_none() && self.common.is_some() && !self.job.options.iter().any(|it| it == LESS_OPTIMIZED)
    }
}

impl Work for Compilation {
    fn can_join(&self, first: &Self) -> bool {
        let kind =
            |work: &Self| work.common.as_ref().filter(|_| !work.runs_alone).map(|common| common.first().cloned());
        kind(self).is_some()
            && kind(self) == kind(first)
            && (&self.job.options, self.job.output) == (&first.job.options, first.job.output)
    }

    fn perform(mut batch: Vec<Self>, process: Result<&mut Process, DeviceError>) -> Vec<Self> {
        let limit = batch.iter().fold(Duration::ZERO, |all, work| all.saturating_add(work.limit));
        let (request, entries) = request(&batch);
        batch[0].run.make_current();
        let process = if RunContext::is_cancelled() { Err(DeviceError::Timeout) } else { process };
        match process.and_then(|process| process.compile(&request, &Deadline::after(limit))) {
            Ok(compiled) => {
                let bundle = Bundle::new(compiled.image);
                let entries = entries.unwrap_or(vec![compiled.entry]);
                let keys = batch.iter().zip(&entries).filter_map(|(work, entry)| Some((work.key?, entry.as_str())));
                batch[0].cache.store(&bundle, keys);
                for (work, entry) in batch.iter().zip(entries) {
                    work.promise.fulfil(Ok(Code { bundle: bundle.clone(), entry, is_reusable: work.common.is_some() }));
                }
            }
            Err(DeviceError::Lost(_) | DeviceError::Refused(_)) if batch.len() == 1 && batch[0].can_optimize_less() => {
                batch[0].job.options.push(LESS_OPTIMIZED.into());
                return batch;
            }
            Err(error) if batch.len() == 1 => batch[0].promise.fulfil(Err(error)),
            // Each is tried again by itself, so that the one at fault fails alone.
            Err(_) => return batch.into_iter().map(|work| Self { runs_alone: true, ..work }).collect(),
        }
        Vec::new()
    }
}

/// With the kernels' names in the module, if they are ours to choose.
fn request(batch: &[Compilation]) -> (Request, Option<Vec<String>>) {
    let (mut job, mut entries) = (batch[0].job.clone(), None);
    if batch[0].common.is_some() {
        let prefix = |index| if batch.len() == 1 { String::new() } else { format!("k{index}_") };
        let names =
            Vec::from_iter(batch.iter().enumerate().map(|(index, work)| prefix(index) + work.job.entry.as_str()));
        job.source = batch.iter().flat_map(|work| work.common.iter().flatten()).unique().join("");
        job.source.extend(batch.iter().zip(&names).map(|(work, name)| work.job.source.replace(&work.job.entry, name)));
        job.entry.clear();
        entries = Some(names);
    }
    match batch[0].nvrtc.clone() {
        Some(toolkit) => (Request::Compile(toolkit, CompileJob { is_generated: entries.is_some(), ..job }), entries),
        None => (Request::Assemble(job), entries),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work(common: &[&str], source: &str) -> Compilation {
        let job = CompileJob { source: source.into(), entry: "kernel_a".into(), ..CompileJob::default() };
        Compilation::new(job, Some(common), Duration::MAX, Arc::new(Cache::at(None)))
    }

    #[test]
    fn a_module_has_each_common_piece_once_and_each_kernel_under_its_own_name() {
        let batch =
            [work(&["head ", "exp "], "kernel_a(kernel_a_why0) "), work(&["head ", "exp ", "log "], "kernel_a()")];
        let (Request::Assemble(job), Some(entries)) = request(&batch) else { panic!("PTX goes to the assembler") };
        assert_eq!(job.source, "head exp log k0_kernel_a(k0_kernel_a_why0) k1_kernel_a()");
        assert_eq!(entries, ["k0_kernel_a", "k1_kernel_a"]);
        assert!(batch[1].can_join(&batch[0]) && !work(&["other head"], "").can_join(&batch[0]));
    }

    #[test]
    fn generated_ptx_that_crashes_the_assembler_is_tried_once_more() {
        let crash = |work| Compilation::perform(vec![work], Err(DeviceError::Lost("signal 11".into()))).pop();
        let again = crash(work(&["head"], "a")).unwrap();
        assert_eq!(again.job.options, [LESS_OPTIMIZED]);
        assert!(crash(again).is_none() && crash(Compilation { common: None, ..work(&[], "a") }).is_none());
    }

    #[test]
    fn a_failed_batch_is_retried_singly_and_then_fails_alone() {
        let failure = || Err(DeviceError::Compile("bad".into()));
        let mut again = Compilation::perform(vec![work(&["head"], "a"), work(&["head"], "b")], failure());
        assert!(again.iter().all(|work| work.promise.get().is_none() && !work.can_join(work)));
        let guilty = again.remove(0);
        let promise = guilty.promise.clone();
        assert!(Compilation::perform(vec![guilty], failure()).is_empty());
        assert!(promise.wait().is_err() && again[0].promise.get().is_none());
    }
}
