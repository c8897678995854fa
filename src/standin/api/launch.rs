//! The ways to launch a kernel, and the launches that a GPU refuses.

use super::{
    Pointer, Session,
    function::{CLUSTER_SIZES, MAX_THREADS, max_threads, occupancy, product},
};
use crate::{
    base::Limit,
    finding::{Finding, Kind, Misuse},
    lanes::Geometry,
    ptx::isa::Directive,
    standin::{
        error::{Error, Result, Status, require},
        gpu::{Function, Handle, Launch, Operation},
        process::Library,
    },
};
use bytemuck::{Pod, Zeroable};

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_WORKGROUP: [u32; 3] = [1024, 1024, 64];

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Configuration {
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub shared_bytes: usize,
    pub stream: Handle,
}

#[derive(Default)]
pub(super) struct ExtendedLaunch {
    pub configuration: Configuration,
    pub cluster: Option<[u32; 3]>,
    pub is_cooperative: bool,
    pub is_dependent: bool,
}

impl From<Configuration> for ExtendedLaunch {
    fn from(configuration: Configuration) -> Self {
        Self { configuration, ..Self::default() }
    }
}

/// A `cudaLaunchConfig_t` or a `CUlaunchConfig`. In the second, the shared bytes have only 32 bits.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Config {
    configuration: Configuration,
    attributes: u64,
    count: u32,
    _padding: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Attribute {
    id: u32,
    _padding: u32,
    value: [u32; 16],
}

/// A `dim3` takes two words.
fn dim3(xy: u64, z: u32) -> [u32; 3] {
    [xy as u32, (xy >> 32) as u32, z]
}

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    calls! { s:
        "__cudaLaunchKernel" | "cudaLaunchKernel" | "cudaLaunchCooperativeKernel"
        (function: u64, grid: u64, grid_z: u32, threads: u64, threads_z: u32, arguments: u64, shared_bytes: usize, stream: Handle) => {
            let configuration = Configuration { grid: dim3(grid, grid_z), workgroup: dim3(threads, threads_z), shared_bytes, stream };
            s.launch(function, ExtendedLaunch { is_cooperative: s.call.name.contains("Cooperative"), ..configuration.into() }, [arguments, 0])
        },
        "cuLaunchKernel" | "cuLaunchCooperativeKernel"
        (function: u64, gx: u32, gy: u32, gz: u32, x: u32, y: u32, z: u32, shared_bytes: u32, stream: Handle, arguments: u64, extra: u64) => {
            let configuration = Configuration { grid: [gx, gy, gz], workgroup: [x, y, z], shared_bytes: shared_bytes as usize, stream };
            let is_cooperative = s.call.name.contains("Cooperative");
            s.launch(function, ExtendedLaunch { is_cooperative, ..configuration.into() }, [arguments, if is_cooperative { 0 } else { extra }])
        },
        "cudaLaunchKernelExC" | "cuLaunchKernelEx" (config: u64, function: u64, arguments: u64, extra: u64) => {
            let extended = s.extended_launch(config)?;
            s.launch(function, extended, [arguments, if s.is_runtime() { 0 } else { extra }])
        },
    }
}

impl Session<'_> {
    pub(super) fn extended_launch(&mut self, config: u64) -> Result<ExtendedLaunch> {
        let Config { mut configuration, attributes, count, .. } = self.get(Pointer::new(config))?;
        if !self.is_runtime() {
            configuration.shared_bytes &= u32::MAX as usize;
        }
        let mut launch = ExtendedLaunch::from(configuration);
        for Attribute { id, value: [x, y, z, ..], .. } in self.get_all(Pointer::new(attributes), count as usize)? {
            match id {
                2 => launch.is_cooperative = x != 0,
                4 => launch.cluster = Some([x, y, z]),
                6 => launch.is_dependent = x != 0,
                // These only steer caches and the scheduler.
                0 | 1 | 3 | 5 | 8..=11 | 14 | 16 => {}
                _ => return Err(Error::lacking(format!("a launch's attribute {id}"))),
            }
        }
        Ok(launch)
    }

    fn launch(&mut self, function: u64, extended: ExtendedLaunch, arguments: [u64; 2]) -> Result {
        let (stream, is_in_chevrons) =
            (extended.configuration.stream, std::mem::take(&mut self.thread().is_in_chevrons));
        let function = self.function(function)?;
        let outcome = self
            .prepare_launch(function.clone(), &extended, arguments)
            .and_then(|it| self.submit(stream, Operation::Launch(it)));
        if let (true, Err(Error::Status(status))) = (is_in_chevrons, &outcome) {
            let why = refusal(&function, &extended)
                .map_or_else(|| format!("CUDA answers with error {}", *status as u32), |it| it.1);
            let misuse = Misuse::RefusedLaunch { kernel: function.name.clone(), why };
            let finding = self.gpu.explain(misuse.into(), Some(function.symbol()));
            self.refused_launch = Some(finding.clone());
            self.thread().unread_launch_error.get_or_insert((function.name.clone(), finding));
        }
        outcome
    }

    /// `arguments` are an array of pointers to them, and the driver's `extra`, either of which may be null.
    pub(super) fn prepare_launch(
        &mut self,
        function: std::rc::Rc<Function>,
        extended: &ExtendedLaunch,
        arguments: [u64; 2],
    ) -> Result<Launch> {
        let &ExtendedLaunch {
            configuration: Configuration { grid, workgroup, shared_bytes, .. },
            cluster,
            is_cooperative,
            is_dependent,
        } = extended;
        match refusal(&function, extended) {
            Some((Status::InvalidConfiguration, _)) if self.call.library != Library::Runtime(12) => {
                return Err(Status::InvalidValue.into());
            }
            Some((status, _)) => return Err(status.into()),
            None if product(grid).saturating_mul(product(workgroup)) > Limit::Threads.get()
                || product(grid) > u32::MAX.into() =>
            {
                let message = format!(
                    "`{}` has more threads than {} for a launch on the CPU",
                    function.name,
                    Limit::Threads.describe()
                );
                let finding = Finding::new(Kind::Unsupported, message).fix(Limit::Threads.fix("launch a smaller grid"));
                return Err(Error::found(Status::NotSupported, finding));
            }
            None => {}
        }
        let cluster = cluster.or(function.extents(Directive::Reqnctapercluster));
        let (geometry, arguments) =
            (Geometry { grid, workgroup, cluster: cluster.unwrap_or([1; 3]) }, self.arguments(&function, arguments)?);
        // CUB asks for the overlap on any H100, even with code for an older GPU, which can neither start it nor wait.
        let is_dependent = is_dependent && function.unit.ptx.architecture >= 90;
        Ok(Launch {
            function,
            geometry,
            is_explicit_cluster: cluster.is_some(),
            shared_bytes,
            is_cooperative,
            is_dependent,
            arguments,
        })
    }

    fn arguments(&mut self, function: &Function, [pointers, extra]: [u64; 2]) -> Result<Vec<Vec<u8>>> {
        const BUFFER: u64 = 1;
        let params = function.params();
        let addresses = match (pointers, extra) {
            (0, 1..) => {
                let [key, first, _, second] = self.get(Pointer::<[u64; 4]>::new(extra))?;
                let (buffer, size) = if key == BUFFER { (first, second) } else { (second, first) };
                require(
                    self.get(Pointer::<usize>::new(size))? >= params.last().map_or(0, |(start, len)| start + len),
                    Status::InvalidValue,
                )?;
                params.iter().map(|&(offset, _)| buffer + offset as u64).collect()
            }
            _ => self.get_all(Pointer::<u64>::new(pointers), params.len())?,
        };
        self.gpu.process.read_each(&Vec::from_iter(addresses.into_iter().zip(params.iter().map(|&(_, len)| len))))
    }
}

/// The first rule that the launch breaks, with what completes "it is not launched, as".
fn refusal(function: &Function, launch: &ExtendedLaunch) -> Option<(Status, String)> {
    let Configuration { grid, workgroup, shared_bytes, .. } = launch.configuration;
    let is_within =
        |extents: [u32; 3], most: [u32; 3]| extents.iter().zip(most).all(|(extent, most)| (1..=most).contains(extent));
    let (threads, most_shared) = (product(workgroup), function.max_dynamic_shared_bytes.get());
    if !is_within(grid, MAX_GRID) {
        return Some((
            Status::InvalidConfiguration,
            format!("its grid is {grid:?}, and each extent must be from 1 to that of {MAX_GRID:?}"),
        ));
    } else if !is_within(workgroup, MAX_WORKGROUP) || threads > MAX_THREADS.into() {
        return Some((
            Status::InvalidConfiguration,
            format!("its workgroup is {workgroup:?}, and one has from 1 to {MAX_THREADS} threads, at most 64 along z"),
        ));
    } else if threads > max_threads(function).into()
        || function.extents(Directive::Reqntid).is_some_and(|it| it != workgroup)
    {
        return Some((
            Status::InvalidValue,
            format!("its workgroup is {workgroup:?}, and it was compiled for {} threads", max_threads(function)),
        ));
    } else if shared_bytes > most_shared {
        return Some((
            Status::InvalidValue,
            format!(
                "it asks for {shared_bytes} bytes of shared memory, and has {most_shared} unless `cudaFuncSetAttribute` allows more"
            ),
        ));
    }
    let required = function.extents(Directive::Reqnctapercluster);
    let largest = CLUSTER_SIZES[usize::from(function.allows_large_clusters.get())];
    let largest = function.extents(Directive::Maxclusterrank).map_or(largest, |[most, ..]| most.min(largest));
    let fits = |cluster: [u32; 3]| {
        (1..=largest.into()).contains(&product(cluster))
            && grid.iter().zip(cluster).all(|(grid, it)| grid % it == 0)
            && required.is_none_or(|it| it == cluster)
    };
    let (multiprocessors, each) = occupancy(function, threads as u32, shared_bytes);
    match launch.cluster.or(required) {
        Some(cluster) if !fits(cluster) => Some((
            Status::InvalidClusterSize,
            format!("a cluster of {cluster:?} does not fit it, or its grid of {grid:?}"),
        )),
        None if function.extents(Directive::Explicitcluster).is_some() => {
            Some((Status::InvalidClusterSize, "it must be given a cluster".into()))
        }
        _ if launch.is_cooperative && product(grid) > (multiprocessors * each).into() => {
            Some((Status::CooperativeLaunchTooLarge, "the GPU does not hold all of its workgroups at once".into()))
        }
        _ => None,
    }
}
