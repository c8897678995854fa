//! What this machine has, and the way to queue work on it.

use super::{
    Cache, Code, CompileJob, Compiled, DeviceError, DeviceTime, Executed, GpuInfo, Job, Keep, Nvcc, Output,
    PendingCode, Promise, Session, Toolkit,
    compilation::{Compilation, Pieces},
    job::Submitted,
    pool::{PoolSize, WorkerPool},
    process::{IdleProcesses, Process},
    protocol::{Reply, Request},
    python,
    worker::driver,
};
use crate::{base::RunContext, sanitize::Deadline};
use parking_lot::Mutex;
use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

/// Each has a context of its own. More than one helps behind a slow kernel.
const WORKERS_FOR_A_GPU: usize = 4;
/// The generated code needs threads that are scheduled independently.
const OLDEST_ARCHITECTURE: u32 = 70;
const EAGER_COMPILERS: usize = 3;
/// A compiler's time is ours more than the test's, so a short `--timeout` does not cut it.
pub const LEAST_COMPILE_LIMIT: Duration = Duration::from_secs(60);

type Found<T> = OnceLock<Result<T, DeviceError>>;

struct Gpus {
    /// All of one architecture, so that any of them can run any job.
    used: Vec<GpuInfo>,
    all: Vec<GpuInfo>,
    pool: Arc<WorkerPool<Submitted>>,
}

/// Nothing is looked for until it is needed.
pub struct Devices {
    jobs: usize,
    /// The numbers of the GPUs to use; none stands for all.
    chosen: Vec<u32>,
    gpus: Found<Gpus>,
    toolkit: Found<Toolkit>,
    /// NVRTC does not scale over threads, so it has a process for each core.
    compilers: Found<Arc<WorkerPool<Compilation>>>,
    assemblers: Found<Arc<WorkerPool<Compilation>>>,
    nvcc: Found<Nvcc>,
    /// They have loaded NVRTC for users' files.
    file_compilers: IdleProcesses,
    /// Idle workers that compile Triton kernels.
    pub triton_workers: Mutex<Vec<python::Worker>>,
    /// The one that calls users' own functions.
    pub python_worker: Mutex<Option<python::Worker>>,
    /// They have a context on the first GPU.
    session_workers: Arc<IdleProcesses>,
    pub cache: Arc<Cache>,
}

impl Devices {
    pub fn new(jobs: usize) -> Self {
        let (chosen, gpus, toolkit, compilers, nvcc, file_compilers, triton_workers, python_worker, session_workers) =
            Default::default();
        let cache = Arc::new(Cache::at(Cache::folder()));
        Self {
            jobs,
            chosen,
            gpus,
            toolkit,
            compilers,
            assemblers: OnceLock::new(),
            nvcc,
            file_compilers,
            triton_workers,
            python_worker,
            session_workers,
            cache,
        }
    }

    pub fn with_gpus(mut self, chosen: Vec<u32>) -> Self {
        self.chosen = chosen;
        self
    }

    /// What `with_gpus` was given.
    pub fn chosen_gpus(&self) -> &[u32] {
        &self.chosen
    }

    /// Starts the driver and NVRTC, so that they are ready when the scripts have loaded.
    pub fn warm_up(self: &Arc<Self>) {
        let devices = self.clone();
        // Without this thread they start at their first use.
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::scope(|scope| {
                scope.spawn(|| driver::is_installed() && devices.compilers(EAGER_COMPILERS).is_ok());
                devices.gpus().is_ok()
            })
        });
    }

    /// The first of the GPUs in use.
    pub fn gpu(&self) -> Result<&GpuInfo, DeviceError> {
        Ok(&self.gpus()?.used[0])
    }

    /// Every GPU of the machine, and whether it is in use.
    pub fn all_gpus(&self) -> Result<Vec<(&GpuInfo, bool)>, DeviceError> {
        self.gpus().map(|gpus| gpus.all.iter().map(|gpu| (gpu, gpus.used.contains(gpu))).collect())
    }

    fn gpus(&self) -> Result<&Gpus, DeviceError> {
        let find = || {
            if !driver::is_installed() {
                return Err(DeviceError::NoGpu("the CUDA driver is not installed".into()));
            }
            let mut process = Process::start()?;
            let all = match process.prepare(&Request::Probe) {
                Ok(Reply::Gpus(all)) => all,
                other => return Err(DeviceError::NoGpu(other.err().unwrap_or(DeviceError::Protocol).to_string())),
            };
            let used = choose(&all, &self.chosen)?;
            // The process that asked has started the driver, so it becomes the first worker.
            let (numbers, first) = (Vec::from_iter(used.iter().map(|gpu| gpu.number)), Mutex::new(Some(process)));
            let size = PoolSize {
                most: used.len() * WORKERS_FOR_A_GPU.min(self.jobs.max(2)),
                eager: 1,
                delay: Duration::from_millis(50),
            };
            let spawn = move |slot: usize| {
                let first = first.lock().take();
                open(first.map_or_else(Process::start, Ok)?, numbers[slot % numbers.len()])
            };
            Ok(Gpus { used, all, pool: WorkerPool::new(size, spawn)? })
        };
        self.gpus.get_or_init(find).as_ref().map_err(Clone::clone)
    }

    /// The first NVRTC that suits the GPU, or else the first.
    pub fn toolkit(&self) -> Result<&Toolkit, DeviceError> {
        let locate = || {
            let mut all = Toolkit::all()?;
            let first = all.next().ok_or(DeviceError::NoNvrtc("it is in no CUDA toolkit and no pip wheel".into()))?;
            // The driver is slow to start, so it is asked only if there is a choice.
            let older = driver::is_installed().then(|| all.find(|other| other.release() < first.release())).flatten();
            let suits = |toolkit: &Toolkit| self.gpu().is_ok_and(|gpu| toolkit.require_suited(gpu).is_ok());
            Ok(older.filter(|older| !suits(&first) && suits(older)).unwrap_or(first))
        };
        self.toolkit.get_or_init(locate).as_ref().map_err(Clone::clone)
    }

    pub fn nvcc(&self) -> Result<&Nvcc, DeviceError> {
        self.nvcc.get_or_init(|| Nvcc::locate(self.toolkit().ok())).as_ref().map_err(Clone::clone)
    }

    /// Whether there are a GPU and an NVRTC, and the one can load what the other makes.
    pub fn require_nvrtc_for_gpu(&self) -> Result<(), DeviceError> {
        let gpu = self.gpu()?;
        self.toolkit()?.require_suited(gpu)
    }

    /// Those that NVRTC can compile for: 90 for sm_90.
    pub fn nvrtc_architectures(&self) -> Result<Arc<Vec<u32>>, DeviceError> {
        let toolkit = self.toolkit()?;
        let ask =
            || match self.with_file_compiler(|process| process.prepare(&Request::Architectures(toolkit.clone())))?? {
                Reply::Architectures(all) => Ok((all, Keep::OnDisk)),
                _ => Err(DeviceError::Protocol),
            };
        self.cache.remember(&("architectures", toolkit), |_| true, ask)
    }

    /// Compiles a user's file with NVRTC, past the cache. Also gives what NVRTC printed, which is not its log.
    pub fn compile_file(
        &self,
        job: CompileJob,
        deadline: &Deadline,
    ) -> Result<(Result<Compiled, DeviceError>, String), DeviceError> {
        let request = Request::Compile(self.toolkit()?.clone(), job);
        self.with_file_compiler(|process| (process.compile(&request, deadline), process.take_output()))
    }

    fn with_file_compiler<T>(&self, work: impl FnOnce(&mut Process) -> T) -> Result<T, DeviceError> {
        let mut process = self.file_compilers.take().map_or_else(Process::start, Ok)?;
        let result = work(&mut process);
        self.file_compilers.give_back(process);
        Ok(result)
    }

    fn compilers(&self, eager: usize) -> Result<&Arc<WorkerPool<Compilation>>, DeviceError> {
        let open = || {
            let toolkit = self.toolkit()?.clone();
            let spawn = move |_| {
                Process::start()
                    .and_then(|mut process| process.prepare(&Request::LoadNvrtc(toolkit.clone())).map(|_| process))
            };
            WorkerPool::new(self.one_for_each_core(eager), spawn)
        };
        self.compilers.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn assemblers(&self) -> Result<&Arc<WorkerPool<Compilation>>, DeviceError> {
        let open = || WorkerPool::new(self.one_for_each_core(0), |_| Process::start());
        self.assemblers.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn one_for_each_core(&self, eager: usize) -> PoolSize {
        PoolSize { most: self.jobs, eager, delay: Duration::from_millis(4) }
    }

    /// Compiles generated CUDA C++, whose text is `common` and then the job's source. With no `common`, it is compiled alone.
    pub fn compile(&self, job: CompileJob, common: Pieces, deadline: &Deadline) -> Result<PendingCode, DeviceError> {
        self.queue(Some(self.toolkit()?.clone()), job, common, deadline.limit)
    }

    /// PTX to a cubin, by the driver's own compiler. Generated PTX has `common` pieces before `ptx`.
    /// `is_specific` tells of a target such as `sm_90a`.
    pub fn assemble(
        &self,
        ptx: &str,
        entry: &str,
        is_specific: bool,
        common: Pieces,
        deadline: &Deadline,
    ) -> Result<PendingCode, DeviceError> {
        let architecture = self.gpu()?.architecture;
        let options =
            vec![format!("--gpu-name=sm_{architecture}{}", if is_specific && architecture >= 90 { "a" } else { "" })];
        let job = CompileJob {
            source: ptx.into(),
            entry: entry.into(),
            options,
            output: Output::Cubin,
            ..CompileJob::default()
        };
        self.queue(None, job, common, deadline.limit)
    }

    fn queue(
        &self,
        nvrtc: Option<Toolkit>,
        job: CompileJob,
        common: Pieces,
        limit: Duration,
    ) -> Result<PendingCode, DeviceError> {
        let gpu = if job.output == Output::Cubin { Some(self.gpu()?) } else { None };
        let key = Cache::key(&(&job, common, &nvrtc, gpu.map(|gpu| (&gpu.name, gpu.architecture, &gpu.driver))));
        if let Some((bundle, entry)) = key.and_then(|key| self.cache.load(key)) {
            return Ok(Promise::of(Ok(Code { bundle, entry, is_reusable: common.is_some() })));
        }
        let work = Compilation::new(job, common, limit.max(LEAST_COMPILE_LIMIT), self.cache.clone());
        let (promise, work) = (work.promise.clone(), Compilation { nvrtc, key, ..work });
        match work.nvrtc {
            Some(_) => self.compilers(0)?.add(work),
            None => self.assemblers()?.add(work),
        }
        Ok(promise)
    }

    /// All the jobs that share `time` may take `limit` together.
    pub fn submit(&self, job: Job, limit: Duration, time: &DeviceTime) -> Result<Promise<Executed>, DeviceError> {
        let promise = Promise::new();
        let (run, time, needs_all_memory) = (RunContext::current(), time.clone(), false);
        let submitted = Submitted { job, limit, run, time, promise: promise.clone(), needs_all_memory };
        submitted.enqueue_when_built(self.gpus()?.pool.clone());
        Ok(promise)
    }

    pub fn session(&self, deadline: &mut Deadline) -> Result<Session, DeviceError> {
        let asked = Instant::now();
        let process = self.session_workers.take().map_or_else(|| open(Process::start()?, self.gpu()?.number), Ok)?;
        deadline.extend(asked.elapsed());
        Ok(Session { process: Some(process), idle: self.session_workers.clone() })
    }
}

impl Drop for Devices {
    fn drop(&mut self) {
        self.gpus.get().into_iter().flatten().for_each(|gpus| gpus.pool.close());
        [&self.compilers, &self.assemblers].into_iter().flat_map(OnceLock::get).flatten().for_each(|pool| pool.close());
    }
}

fn open(mut process: Process, gpu: u32) -> Result<Process, DeviceError> {
    process.prepare(&Request::Open(gpu)).map(|_| process)
}

fn choose(all: &[GpuInfo], chosen: &[u32]) -> Result<Vec<GpuInfo>, DeviceError> {
    let find = |&number: &u32| {
        all.get(number as usize).cloned().ok_or_else(|| {
            DeviceError::NoGpu(format!("there is none numbered {number}, as the machine has {}", all.len()))
        })
    };
    let mut used = if chosen.is_empty() { all.to_vec() } else { chosen.iter().map(find).collect::<Result<_, _>>()? };
    let Some(architecture) = used.iter().map(|gpu| gpu.architecture).find(|&it| it >= OLDEST_ARCHITECTURE) else {
        let too_old = |gpu: &GpuInfo| {
            format!(
                "the {} is sm_{}, and the oldest that is supported is sm_{OLDEST_ARCHITECTURE}",
                gpu.name, gpu.architecture
            )
        };
        return Err(DeviceError::NoGpu(used.first().map_or("the driver knows of none".into(), too_old)));
    };
    if !chosen.is_empty() && used.iter().any(|gpu| gpu.architecture != architecture) {
        return Err(DeviceError::NoGpu("the chosen ones are of different architectures, and need a run each".into()));
    }
    used.retain(|gpu| gpu.architecture == architecture);
    Ok(used)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gpus_in_use_are_those_chosen_or_all_that_are_like_the_first() {
        let gpu = |number, architecture| GpuInfo { number, name: String::new(), architecture, driver: String::new() };
        let all = [gpu(0, 90), gpu(1, 80), gpu(2, 90)];
        let numbers = |chosen: &[u32]| {
            choose(&all, chosen).ok().map(|used| used.iter().map(|gpu| gpu.number).collect::<Vec<_>>())
        };
        assert_eq!(
            [numbers(&[]), numbers(&[1]), numbers(&[0, 1]), numbers(&[3])],
            [Some(vec![0, 2]), Some(vec![1]), None, None]
        );
    }
}
