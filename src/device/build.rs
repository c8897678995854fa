//! Source text to code. Generated kernels are compiled many to a module, which is several times faster.

use super::{
    CompileJob, DeviceError, Promise, Toolkit,
    cache::Cache,
    process::Process,
    protocol::{Bytes, Reply, Request},
    station::Work,
};
use crate::{base::RunContext, sanitize::Deadline};
use blake3::Hash;
use std::{sync::Arc, time::Duration};

/// A compiler's output, which may hold many kernels.
#[derive(Debug)]
pub struct Bundle {
    pub digest: [u8; 32],
    pub image: Bytes,
}

impl Bundle {
    pub(super) fn new(image: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { digest: blake3::hash(&image).into(), image: image.into() })
    }
}

#[derive(Clone, Debug)]
pub struct Code {
    pub bundle: Arc<Bundle>,
    /// The kernel as the image names it.
    pub entry: String,
    /// No launch leaves anything behind in the module, so it can stay loaded for other tests.
    pub is_reusable: bool,
}

pub type Building = Promise<Result<Code, DeviceError>>;

impl Building {
    /// A cubin, or PTX that the driver compiles as it loads it.
    pub fn of_image(image: Vec<u8>, entry: String) -> Self {
        Self::of(Ok(Code { bundle: Bundle::new(image), entry, is_reusable: false }))
    }
}

pub(super) struct Order {
    /// `None` for PTX, which goes to the driver's assembler.
    pub nvrtc: Option<Toolkit>,
    pub job: CompileJob,
    /// For a generated kernel, the pieces that come before its own text. The first is the file's header.
    pub common: Option<Vec<String>>,
    /// It was in a batch that failed.
    pub is_suspect: bool,
    pub limit: Duration,
    pub run: RunContext,
    pub cache: Arc<Cache>,
    pub key: Option<Hash>,
    pub promise: Building,
}

impl Work for Order {
    fn can_join(&self, first: &Self) -> bool {
        let kind =
            |order: &Self| order.common.as_ref().filter(|_| !order.is_suspect).map(|common| common.first().cloned());
        kind(self).is_some()
            && kind(self) == kind(first)
            && (&self.job.options, self.job.output) == (&first.job.options, first.job.output)
    }

    fn perform(batch: Vec<Self>, process: Result<&mut Process, DeviceError>) -> Vec<Self> {
        let limit = batch.iter().fold(Duration::ZERO, |all, order| all.saturating_add(order.limit));
        let (request, entries) = request(&batch);
        batch[0].run.make_current();
        let process = if RunContext::is_cancelled() { Err(DeviceError::Timeout) } else { process };
        let built = process.and_then(|process| match process.ask(&request, &Deadline::after(limit))? {
            Reply::Compiled(compiled) => Ok((Bundle::new(compiled.image), compiled.entry)),
            _ => Err(DeviceError::Confused),
        });
        match built {
            Ok((bundle, lowered)) => {
                let entries = entries.unwrap_or(vec![lowered]);
                batch[0].cache.store(
                    &bundle,
                    batch.iter().zip(&entries).filter_map(|(order, entry)| Some((order.key?, entry.as_str()))),
                );
                for (order, entry) in batch.iter().zip(entries) {
                    order.promise.keep(Ok(Code { bundle: bundle.clone(), entry, is_reusable: order.common.is_some() }));
                }
            }
            Err(error) if batch.len() == 1 => batch[0].promise.keep(Err(error)),
            // Each is tried again by itself, so that the one at fault fails alone.
            Err(_) => return batch.into_iter().map(|order| Self { is_suspect: true, ..order }).collect(),
        }
        Vec::new()
    }
}

/// With the kernels' names in the module, if they are ours to choose.
fn request(batch: &[Order]) -> (Request, Option<Vec<String>>) {
    let (mut job, mut entries) = (batch[0].job.clone(), None);
    if batch[0].common.is_some() {
        let mut pieces: Vec<&str> = Vec::new();
        for piece in batch.iter().flat_map(|order| order.common.iter().flatten()) {
            if !pieces.contains(&piece.as_str()) {
                pieces.push(piece);
            }
        }
        let names: Vec<String> = batch
            .iter()
            .enumerate()
            .map(
                |(index, order)| {
                    if batch.len() == 1 { order.job.entry.clone() } else { format!("k{index}_{}", order.job.entry) }
                },
            )
            .collect();
        job.source = pieces.concat();
        job.source
            .extend(batch.iter().zip(&names).map(|(order, name)| order.job.source.replace(&order.job.entry, name)));
        job.entry.clear();
        entries = Some(names);
    }
    let is_generated = entries.is_some();
    (
        match batch[0].nvrtc.clone() {
            Some(toolkit) => Request::Compile { toolkit, job, is_generated },
            None => Request::Assemble(job),
        },
        entries,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(common: &[&str], source: &str) -> Order {
        let job = CompileJob { source: source.into(), entry: "kernel_a".into(), ..CompileJob::default() };
        let common = Some(common.iter().map(|piece| piece.to_string()).collect());
        Order {
            nvrtc: None,
            job,
            common,
            is_suspect: false,
            limit: Duration::MAX,
            run: RunContext::default(),
            cache: Arc::new(Cache::at(None)),
            key: None,
            promise: Promise::new(),
        }
    }

    #[test]
    fn a_module_has_each_common_piece_once_and_each_kernel_under_its_own_name() {
        let batch =
            [order(&["head ", "exp "], "kernel_a(kernel_a_why0) "), order(&["head ", "exp ", "log "], "kernel_a()")];
        let (Request::Assemble(job), Some(entries)) = request(&batch) else { panic!("PTX goes to the assembler") };
        assert_eq!(job.source, "head exp log k0_kernel_a(k0_kernel_a_why0) k1_kernel_a()");
        assert_eq!(entries, ["k0_kernel_a", "k1_kernel_a"]);
        assert!(batch[1].can_join(&batch[0]) && !order(&["other head"], "").can_join(&batch[0]));
    }

    #[test]
    fn a_failed_batch_is_retried_singly_and_then_fails_alone() {
        let failure = || Err(DeviceError::Compile("bad".into()));
        let mut again = Order::perform(vec![order(&["head"], "a"), order(&["head"], "b")], failure());
        assert!(again.iter().all(|order| order.promise.get().is_none() && !order.can_join(order)));
        let guilty = again.remove(0);
        let promise = guilty.promise.clone();
        assert!(Order::perform(vec![guilty], failure()).is_empty());
        assert!(promise.wait().is_err() && again[0].promise.get().is_none());
    }
}
