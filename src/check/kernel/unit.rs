//! A kernel from a user's CUDA, Triton or PTX file, and the forms of it that the paths run. Each form is made once.

use super::{EntryModule, Layout, link};
use crate::{
    base::{Dependencies, Location, RunContext, Source},
    check::{CheckContext, Checked, Failure, Path},
    device::{DeviceError, PendingCode},
    frontend::{
        self, Compiled, Context, Interface, SourceMap,
        cuda::{Built, CudaFile, Launcher},
        mirror::Recipe,
        triton::{TritonKernel, Value},
    },
    ir::Signature,
    ptx::{
        self, Lint,
        emulator::{self, LocalVariable},
    },
};
use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
    time::Instant,
};

/// The files of the suite that is being run.
pub type SharedDependencies = Rc<RefCell<Dependencies>>;

/// A unit, with the buffers and the workgroup of one kind of launch.
#[derive(Clone)]
pub struct Foreign {
    pub unit: Rc<Unit>,
    pub signature: Signature,
    pub layout: Rc<Layout>,
}

pub enum UnitSource {
    Cuda(CudaFile),
    /// With the PTX of one specialization, and the arguments that it is for.
    Triton(TritonKernel, Compiled, BTreeMap<String, Value>),
    Ptx(Arc<Source>),
    /// It is no kernel, but a function of the file that launches some.
    Host(CudaFile),
    /// A probe's variant of another unit.
    Rewritten(Arc<Source>, SourceMap),
}

/// One kernel's code. Launches with buffers of different sizes share it.
pub struct Unit {
    pub source: UnitSource,
    /// As the script wrote it.
    pub name: String,
    pub at: Location,
    dependencies: SharedDependencies,
    /// Shared with the unit's variants, which have the same `__device__` variables.
    pub(super) family: Rc<()>,
    built: OnceCell<Built>,
    interface: OnceCell<Interface>,
    launcher: OnceCell<Launcher>,
    linked: OnceCell<(EntryModule, SourceMap)>,
    emulated: OnceCell<emulator::Kernel>,
    /// As PTX, and as a cubin.
    building: [OnceCell<PendingCode>; 2],
}

impl CheckContext {
    /// Lets `work` use the compilers. Their time is not counted against the test.
    pub fn compiling<T>(
        &mut self,
        dependencies: &SharedDependencies,
        work: impl FnOnce(&Context) -> frontend::Result<T>,
    ) -> Checked<T> {
        let started = Instant::now();
        let context = Context { devices: &self.devices, limit: self.deadline.limit, dependencies: Default::default() };
        let outcome = work(&context);
        dependencies.borrow_mut().merge(context.dependencies.into_inner());
        self.deadline.extend(started.elapsed());
        Ok(outcome?)
    }
}

pub(super) fn get_or_try<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Checked<T>) -> Checked<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl Unit {
    pub fn new(source: UnitSource, name: String, at: Location, dependencies: SharedDependencies) -> Self {
        let (family, built, interface, launcher, linked, emulated, building) = Default::default();
        Self { source, name, at, dependencies, family, built, interface, launcher, linked, emulated, building }
    }

    /// The same kernel with other PTX, which is from the same lines of source.
    pub(super) fn rewritten(&self, ptx: String, context: &mut CheckContext) -> Checked<Self> {
        let (EntryModule { module, entry }, lines) = self.link(context)?;
        let source = UnitSource::Rewritten(Source::new(&module.source.path, ptx), lines.clone());
        Ok(Self {
            family: self.family.clone(),
            ..Self::new(source, entry.clone(), self.at.clone(), self.dependencies.clone())
        })
    }

    /// For a CUDA or Triton kernel.
    pub fn recipe(&self) -> Option<Recipe> {
        match &self.source {
            UnitSource::Cuda(file) => Some(Recipe::Cuda(file.clone(), self.name.clone())),
            UnitSource::Triton(kernel, _, values) => Some(Recipe::Triton(kernel.clone(), values.clone())),
            UnitSource::Ptx(_) | UnitSource::Host(_) | UnitSource::Rewritten(..) => None,
        }
    }

    /// For a CUDA file.
    pub fn built(&self, context: &mut CheckContext) -> Checked<Option<&Built>> {
        if let UnitSource::Cuda(file) = &self.source { self.build(file, context).map(Some) } else { Ok(None) }
    }

    fn build(&self, file: &CudaFile, context: &mut CheckContext) -> Checked<&Built> {
        let build = || context.compiling(&self.dependencies, |frontend| file.build(Some(&self.name), frontend));
        get_or_try(&self.built, build).map_err(|failure| failure.at(&self.at))
    }

    /// For a host function.
    pub fn launcher(&self, context: &mut CheckContext) -> Checked<Option<&Launcher>> {
        let UnitSource::Host(file) = &self.source else { return Ok(None) };
        let build = || context.compiling(&self.dependencies, |frontend| file.launcher(&self.name, frontend));
        get_or_try(&self.launcher, build).map(Some).map_err(|failure| failure.at(&self.at))
    }

    pub fn is_launcher(&self) -> bool {
        matches!(self.source, UnitSource::Host(_))
    }

    /// The bytes in each parameter.
    pub(in crate::check) fn param_sizes(&self, context: &mut CheckContext) -> Checked<Vec<usize>> {
        match self.launcher(context)? {
            Some(Launcher { interface, .. }) => Ok(interface.sizes().collect()),
            None => Ok(self.entry_module(context)?.param_sizes()),
        }
    }

    /// What the kernel takes, by its C++ source.
    pub fn interface(&self, context: &mut CheckContext) -> Checked<&Interface> {
        if let Some(launcher) = self.launcher(context)? {
            return Ok(&launcher.interface);
        }
        const FIX: &str = "declare the parameters in a closure, as the last argument";
        let UnitSource::Cuda(file) = &self.source else {
            return Err(Failure::mistake("only a CUDA file tells its kernel's parameters", FIX));
        };
        let read = || {
            let name = &self.name;
            // Each of the two compilations can take a minute, so they run side by side.
            let (built, interface) = context.compiling(&self.dependencies, |frontend| {
                std::thread::scope(|scope| {
                    let other = std::thread::Builder::new()
                        .spawn_scoped(scope, RunContext::inherited(|| file.interface(name, frontend)));
                    let built = file.build(Some(name), frontend);
                    let interface = other.ok().and_then(|thread| thread.join().ok());
                    Ok((built?, interface.unwrap_or_else(|| file.interface(name, frontend))))
                })
            })?;
            self.built.get_or_init(|| built);
            let interface = interface.map_err(|error| {
                let mut failure = Failure::from(error);
                let advice = format!("this fails only with `-G`, which tells the parameters: {FIX}");
                failure.findings.iter_mut().for_each(|finding| finding.fix = Some(advice.clone()));
                failure
            })?;
            if !interface.sizes().eq(self.entry_module(context)?.param_sizes()) {
                return Err(Failure::mistake(format!("the debug information of `{name}` does not fit its PTX"), FIX));
            }
            Ok(interface)
        };
        get_or_try(&self.interface, read).map_err(|failure| failure.at(&self.at))
    }

    /// With the file's other kernels.
    pub fn whole_ptx(&self, context: &mut CheckContext) -> Checked<Arc<Source>> {
        Ok(match &self.source {
            UnitSource::Cuda(file) => self.build(file, context)?.compiled.ptx.clone(),
            UnitSource::Triton(_, compiled, _) => compiled.ptx.clone(),
            UnitSource::Ptx(source) | UnitSource::Rewritten(source, _) => source.clone(),
            UnitSource::Host(_) => {
                let message = format!("`{}` is a launcher, and this needs the PTX of one kernel", self.name);
                return Err(Failure::mistake(message, "load the kernel itself with `cuda`"));
            }
        })
    }

    pub fn entry_module(&self, context: &mut CheckContext) -> Checked<&EntryModule> {
        Ok(&self.link(context)?.0)
    }

    fn link(&self, context: &mut CheckContext) -> Checked<&(EntryModule, SourceMap)> {
        let link = || {
            let mut syntax = ptx::parse(&self.whole_ptx(context)?)?;
            let (entry, lines) = match (&self.source, self.built(context)?) {
                (_, Some(Built { compiled, .. })) | (UnitSource::Triton(_, compiled, _), _) => (
                    link::select_kernel(&mut syntax, &compiled.entry)?,
                    SourceMap::of_compiled(&syntax, &compiled.ownership),
                ),
                (UnitSource::Rewritten(_, lines), _) => (link::select_kernel(&mut syntax, &self.name)?, lines.clone()),
                _ => {
                    // A GPU gets the whole file, and its assembler would refuse that for an error in any kernel.
                    ptx::validate(&syntax, &|_, _| None)?;
                    let entry = link::select_kernel(&mut syntax, &self.name)?;
                    syntax.layout.dropped.clear();
                    (entry, SourceMap::of_ptx_file(&syntax, &mut self.dependencies.borrow_mut()))
                }
            };
            // PTX whose sources are not at hand is itself the user's file.
            let is_own_source =
                lines.is_empty() && !matches!(self.source, UnitSource::Cuda(_) | UnitSource::Triton(..));
            let locate = |line, origins: &[_]| {
                if is_own_source { Some(syntax.source.at(line, 0)) } else { lines.place(origins) }
            };
            Ok((EntryModule { module: ptx::validate(&syntax, &locate)?, entry }, lines))
        };
        get_or_try(&self.linked, link).map_err(|failure| failure.at(&self.at))
    }

    pub fn linked_so_far(&self) -> Option<&EntryModule> {
        self.linked.get().map(|(linked, _)| linked)
    }

    pub(super) fn emulated(&self, context: &mut CheckContext) -> Checked<&emulator::Kernel> {
        get_or_try(&self.emulated, || {
            let linked = self.entry_module(context)?;
            let locals = match &self.source {
                // Without them, an array's bounds take in the padding after it.
                UnitSource::Cuda(file) if linked.loads_local_memory() => context
                    .compiling(&self.dependencies, |frontend| file.local_variables(&self.name, frontend))
                    .unwrap_or_default(),
                _ => Vec::new(),
            };
            linked.decode(&Vec::from_iter(locals.into_iter().map(|(name, bytes)| LocalVariable { name, bytes })))
        })
    }

    /// What a GPU path loads. It may not be built yet.
    pub(super) fn gpu_code(&self, path: Path, context: &mut CheckContext) -> Checked<&PendingCode> {
        let as_cubin = path == Path::Compiled;
        get_or_try(&self.building[usize::from(as_cubin)], || {
            if let (true, UnitSource::Cuda(file), Some(built)) = (as_cubin, &self.source, self.built(context)?)
                && let Some(cubin) = context.compiling(&self.dependencies, |frontend| file.cubin(built, frontend))?
            {
                return Ok(PendingCode::of_image(cubin.image, cubin.entry));
            }
            let (ptx, entry) = (self.ptx_for_gpu(context)?, self.entry_module(context)?.entry.clone());
            let is_specific = self.entry_module(context)?.module.is_specific;
            Ok(match as_cubin {
                true => context.devices.assemble(&ptx, &entry, is_specific, None, &context.deadline)?,
                false => PendingCode::of_image(ptx.into(), entry),
            })
        })
    }

    /// A compiler stamps its PTX with its own version, whatever the code needs, and a driver refuses any version that is
    /// newer than itself. So that stamp is lowered. The driver still refuses an instruction that it does not know.
    fn ptx_for_gpu(&self, context: &mut CheckContext) -> Checked<String> {
        let (module, gpu) = (&self.entry_module(context)?.module, context.devices.gpu()?);
        if let UnitSource::Cuda(file) = &self.source
            && file.named_architecture().is_none()
            && module.architecture > gpu.architecture
        {
            return Err(DeviceError::NvrtcTooNew(format!("it cannot compile for sm_{}", gpu.architecture)).into());
        }
        gpu.require_architecture(module.architecture)?;
        let lowered =
            gpu.ptx_version().filter(|&most| module.version > most && !matches!(self.source, UnitSource::Ptx(_)));
        Ok(lowered.map_or_else(|| module.text(), |most| module.with_version(most)))
    }
}

/// Fails only if the machine lacks a compiler or a header.
pub fn lint_cuda(file: &CudaFile, dependencies: &SharedDependencies, context: &mut CheckContext) -> Checked<Lint> {
    let Built { compiled, .. } = match context.compiling(dependencies, |frontend| file.build(None, frontend)) {
        Err(Failure { findings, unavailable: false, .. }) => {
            return Ok(Lint { errors: findings, warnings: Vec::new() });
        }
        other => other?,
    };
    let syntax = ptx::parse(&compiled.ptx)?;
    let lines = SourceMap::of_compiled(&syntax, &compiled.ownership);
    Ok(ptx::lint(&syntax, &|_, origins| lines.place(origins).or_else(|| Some(file.source.at(1, 0)))))
}
