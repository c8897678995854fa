//! A user's CUDA file. NVRTC compiles it if it can, as that is many times quicker, and nvcc otherwise.
//!
//! The kernels of a file share one compilation. Only an instance of a template, or a kernel that the compiler leaves
//! out as unused, needs one of its own. What a kernel takes is read from a second compilation, with debug information.

mod database;
mod diagnostics;
mod dwarf;
mod flags;
mod inputs;
mod launcher;
mod nvcc;
mod nvrtc;
mod outline;
mod standard;

pub use flags::Flags;
pub use launcher::Launcher;
pub use outline::parameters;

use super::{Architecture, Compiled, Context, EMULATED_ARCHITECTURE, Error, Interface, Ownership, Result, symbols};
use crate::{
    base::{Dependencies, Source},
    device::{self, DeviceError, Devices, Keep, Output, Toolkit},
};
use dwarf::Interfaces;
use inputs::{FilesRead, Inputs};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{path::PathBuf, sync::Arc, time::SystemTime};

/// The file that NVRTC blames for an error in a kernel's name. nvcc is made to do the same.
const NAME_FILE: &str = "__nv_name_map";
const LINE_FLAGS: [&str; 4] = ["G", "device-debug", "lineinfo", "generate-line-info"];
/// Changes with the layout of a [`Record`], and with how a compiler is called.
const RECORD_FORMAT: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
pub enum Compiler {
    #[strum(to_string = "NVRTC")]
    Nvrtc,
    #[strum(to_string = "nvcc")]
    Nvcc,
}

#[derive(Clone)]
pub struct CudaFile {
    pub source: Arc<Source>,
    /// Those that the script gave.
    pub flags: Flags,
    /// `None` for whichever can compile it.
    pub compiler: Option<Compiler>,
    /// A compilation database, and the flags that it has for this file.
    pub database: Option<(PathBuf, Flags)>,
    /// No later run will ask for it, so it is not cached on disk.
    pub is_temporary: bool,
}

/// A kernel's PTX, and how it was made.
#[derive(Clone)]
pub struct Built {
    pub compiled: Compiled,
    pub compiler: Compiler,
    /// The name that had to be given to the compiler, or nothing.
    instance: String,
    /// The user's files that it was made from.
    pub files: Vec<PathBuf>,
}

/// One run of a compiler. It is also the key of the result in the cache.
#[derive(Serialize)]
struct Job<'a> {
    compiler: Compiler,
    /// Absolute, as the PTX names its files so.
    path: PathBuf,
    text: &'a str,
    flags: Flags,
    architecture: Architecture,
    /// A kernel to instantiate, or nothing.
    instance: &'a str,
    output: Output,
}

impl Job<'_> {
    /// Where the user's headers are looked for.
    fn folders(&self) -> Vec<PathBuf> {
        self.path.parent().map(PathBuf::from).into_iter().chain(self.flags.includes.iter().cloned()).collect()
    }

    fn architecture_flag(&self) -> String {
        format!("-arch={}_{}", if self.output == Output::Cubin { "sm" } else { "compute" }, self.architecture)
    }
}

struct Attempt {
    /// The code, or the compiler's log.
    outcome: std::result::Result<device::Compiled, String>,
    files_read: FilesRead,
}

/// What the cache keeps of an attempt.
#[derive(Serialize, Deserialize)]
struct Record<T> {
    inputs: Inputs,
    /// The product and the instance's symbol, or the compiler's log.
    outcome: std::result::Result<(T, String), String>,
}

/// What is made of a compiler's output.
trait Product: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &str;

    fn adjust(_flags: &mut Flags) {}
    fn of(image: Vec<u8>) -> Self;
    fn symbols(&self) -> Vec<&str>;
}

impl Product for Arc<String> {
    const NAME: &str = "ptx";

    fn of(image: Vec<u8>) -> Self {
        Arc::new(String::from_utf8_lossy(&image).into())
    }

    fn symbols(&self) -> Vec<&str> {
        symbols::entries(self)
    }
}

impl Product for Arc<Interfaces> {
    const NAME: &str = "interfaces";

    fn adjust(flags: &mut Flags) {
        flags.remove(&[&LINE_FLAGS[..], &["dopt", "Ofc", "Ofast-compile"]].concat());
        flags.others.push("-G".into());
    }

    fn of(image: Vec<u8>) -> Self {
        Arc::new(Interfaces::read(&String::from_utf8_lossy(&image)))
    }

    fn symbols(&self) -> Vec<&str> {
        Interfaces::symbols(self)
    }
}

impl Product for device::Bytes {
    const NAME: &str = "cubin";

    fn of(image: Vec<u8>) -> Self {
        image.into()
    }

    fn symbols(&self) -> Vec<&str> {
        Vec::new()
    }
}

/// A product that holds the kernel that was asked for.
struct Found<T> {
    product: T,
    symbol: String,
    compiler: Compiler,
    instance: String,
    files: Vec<PathBuf>,
}

/// Why a compiler gave no kernel.
enum FindError {
    /// The file compiles, but has no such kernel. No other compiler would find one.
    Name(Error),
    Other(Error),
}

impl<E: Into<Error>> From<E> for FindError {
    fn from(error: E) -> Self {
        Self::Other(error.into())
    }
}

type FindResult<T> = std::result::Result<T, FindError>;

impl CudaFile {
    pub fn new(source: Arc<Source>, flags: Flags, database: Option<PathBuf>, read: &mut Dependencies) -> Result<Self> {
        let load = |path: PathBuf| database::flags_of(&source.path, &path, read).map(|flags| (path, flags));
        Ok(Self { database: database.map(load).transpose()?, source, flags, compiler: None, is_temporary: false })
    }

    /// The PTX of the kernel `name`, or with no name that of the whole file.
    pub fn build(&self, name: Option<&str>, context: &Context) -> Result<Built> {
        let Found { product, symbol, compiler, instance, files } = self.find::<Arc<String>>(name, context)?;
        let ptx = Source::new(format!("{compiler}.ptx").to_lowercase(), product.as_str());
        let compiled = Compiled { ptx, entry: symbol, ownership: self.ownership(compiler, context.devices) };
        Ok(Built { compiled, compiler, instance, files })
    }

    pub fn interface(&self, name: &str, context: &Context) -> Result<Interface> {
        let Found { product, symbol, .. } = self.find::<Arc<Interfaces>>(Some(name), context)?;
        let fix = "declare them in a closure, as for a `.ptx` file";
        let message = format!("the compiler does not tell the parameters of `{name}`");
        product.of(&symbol).ok_or_else(|| Error::mistake(message, fix))
    }

    /// The name and the bytes of each variable that the file keeps in local memory, and of each part of one.
    pub fn local_variables(&self, name: &str, context: &Context) -> Result<Vec<(String, usize)>> {
        Ok(self.find::<Arc<Interfaces>>(Some(name), context)?.product.locals.clone())
    }

    /// The kernel as NVRTC compiles it for the GPU at hand, if NVRTC is its compiler and can. A target that the user
    /// has named decides which of the source's code is compiled, so it is kept if it is the GPU's.
    pub fn cubin(&self, built: &Built, context: &Context) -> Result<Option<device::Compiled>> {
        let (devices, gpu) = (context.devices, context.devices.gpu()?.architecture);
        if built.compiler != Compiler::Nvrtc
            || devices.require_nvrtc_for_gpu().is_err()
            || !devices.nvrtc_architectures()?.contains(&gpu)
        {
            return Ok(None);
        }
        let job = self.job::<device::Bytes>(Compiler::Nvrtc, &built.instance, devices)?;
        if job.flags.architecture.is_some_and(|named| named.number != gpu) {
            return Ok(None);
        }
        let architecture = job.flags.architecture.unwrap_or(Architecture::plain(gpu));
        let record = self.run::<device::Bytes>(&Job { architecture, output: Output::Cubin, ..job }, context)?;
        let (image, symbol) = record.outcome.as_ref().map_err(|log| self.explain(log, Compiler::Nvrtc, devices))?;
        let entry = if symbol.is_empty() { &built.compiled.entry } else { symbol };
        Ok(Some(device::Compiled { image: image.to_vec(), entry: entry.clone() }))
    }

    /// The target that the script or the build has named.
    pub fn named_architecture(&self) -> Option<Architecture> {
        self.flags.architecture.or_else(|| self.database.as_ref()?.1.architecture)
    }

    /// Each kernel by a name that finds it, and each template as `name<its parameters>`.
    pub fn kernels(&self, context: &Context) -> Result<Vec<String>> {
        Ok(self.names(&self.find::<Arc<String>>(None, context)?.product.symbols()))
    }

    fn names(&self, compiled: &[&str]) -> Vec<String> {
        // Including CUB or Thrust brings in an empty kernel of theirs.
        let mut names: Vec<String> = symbols::distinct(compiled);
        names.retain(|name| !name.contains("::EmptyKernel<"));
        for outline::Definition { name, template, .. } in outline::definitions(&self.source.text) {
            let is_compiled = names.iter().any(|it| symbols::bare(it).rsplit("::").next() == Some(&name));
            match template {
                _ if is_compiled => {}
                Some(parameters) => names.push(format!("{name}<{parameters}>")),
                None => names.push(name),
            }
        }
        names.sort();
        names
    }

    fn find<T: Product>(&self, name: Option<&str>, context: &Context) -> Result<Found<T>> {
        let attempt = |compiler| self.find_with(compiler, name, context);
        let error = |(FindError::Name(error) | FindError::Other(error))| error;
        let is_absent =
            |error: &Error| matches!(error, Error::Device(DeviceError::NoNvrtc(_) | DeviceError::NoNvcc(_)));
        let [first, second] = match self.compiler {
            Some(compiler) => return attempt(compiler).map_err(error),
            // A build's flags are meant for nvcc.
            None if self.database.is_some() => [Compiler::Nvcc, Compiler::Nvrtc],
            None => [Compiler::Nvrtc, Compiler::Nvcc],
        };
        let earlier = match attempt(first) {
            Ok(found) => return Ok(found),
            Err(FindError::Name(error)) if !self.source.text.contains("__CUDACC_RTC__") => return Err(error),
            Err(failure) => error(failure),
        };
        let is_final = match &earlier {
            Error::Device(DeviceError::NoNvrtc(_)) => Toolkit::is_chosen_by_user(),
            Error::Device(DeviceError::NoNvcc(_)) => false,
            Error::Device(_) => true,
            Error::Rejected(_) | Error::Missing(_) => first == Compiler::Nvcc,
        };
        if is_final {
            return Err(earlier);
        }
        attempt(second).map_err(error).map_err(|later| match (&earlier, &later) {
            _ if is_absent(&later) => earlier,
            // Both blame the same line, so the first compiler was not at fault.
            (Error::Rejected(a), Error::Rejected(b)) if a[0].at.is_some() && a[0].at == b[0].at => earlier,
            _ => later,
        })
    }

    fn find_with<T: Product>(&self, compiler: Compiler, name: Option<&str>, context: &Context) -> FindResult<Found<T>> {
        let run = |instance: &str| self.run::<T>(&self.job::<T>(compiler, instance, context.devices)?, context);
        let found = |record: &Record<T>, product: &T, symbol: &str, instance: &str| {
            let files = record.inputs.own_files().map(PathBuf::from).collect();
            Ok(Found { product: product.clone(), symbol: symbol.into(), compiler, instance: instance.into(), files })
        };
        let rejected = |log: &str| FindError::Other(self.explain(log, compiler, context.devices));
        let wanted = name.unwrap_or_default();
        let mut why = None;
        // An instance is asked for first, as the compiler alone knows what a typedef or a default argument stands for.
        for instance in if wanted.contains('<') { [wanted, ""] } else { ["", wanted] } {
            if !instance.is_empty() && !can_be_instantiated(instance) {
                continue;
            }
            let record = run(instance)?;
            let (product, symbol) = match &record.outcome {
                Ok(outcome) => outcome,
                Err(log) => {
                    why = Some(diagnostics::name_error(log).ok_or_else(|| rejected(log))?.to_owned());
                    continue;
                }
            };
            let all = product.symbols();
            if name.is_none() || all.contains(&symbol.as_str()) {
                return found(&record, product, symbol, instance);
            }
            if instance.is_empty() && !symbols::matching(wanted, &all).is_empty() {
                let index = symbols::find("kernel", wanted, &all).map_err(FindError::Name)?;
                return found(&record, product, all[index], instance);
            }
        }
        let whole = run("")?;
        let names = self.names(&whole.outcome.as_ref().map_err(|log| rejected(log))?.0.symbols());
        let why = why.map(|why| format!(": {}", symbols::shortened(&why))).unwrap_or_default();
        let message = format!("`{wanted}` names no kernel in {}{why}", self.source.path.display());
        let fix = match (!names.is_empty()).then(|| symbols::hint(wanted, names)) {
            None => "give the name of a `__global__` function, with its template arguments".into(),
            Some(hint) if hint.contains('…') => format!("{hint}. `vyre-script new FILE` prints the names in full"),
            Some(hint) => hint,
        };
        Err(FindError::Name(Error::mistake(message, fix)))
    }

    fn job<'a, T: Product>(&'a self, compiler: Compiler, instance: &'a str, devices: &Devices) -> Result<Job<'a>> {
        let mut flags = self.database.iter().fold(self.flags.clone(), |own, (_, build)| build.clone().followed_by(own));
        if !flags.has(&LINE_FLAGS) {
            flags.others.push("-lineinfo".into());
        }
        T::adjust(&mut flags);
        let architecture = flags.architecture.map_or_else(|| default_architecture(compiler, devices), Ok)?;
        let path = std::path::absolute(&self.source.path).unwrap_or_else(|_| self.source.path.clone());
        Ok(Job { compiler, path, text: &self.source.text, flags, architecture, instance, output: Output::Ptx })
    }

    fn run<T: Product>(&self, job: &Job, context: &Context) -> Result<Arc<Record<T>>> {
        let Context { devices, limit, dependencies } = context;
        let variables = |names: &[&str]| names.iter().map(std::env::var_os).collect::<Vec<_>>();
        let machine = match job.compiler {
            Compiler::Nvrtc => {
                (Some(devices.toolkit()?), None, standard::includes(), variables(&["NVRTC_APPEND_FLAGS"]))
            }
            Compiler::Nvcc => (None, Some(devices.nvcc()?), nvcc::package_includes(), variables(&nvcc::VARIABLES)),
        };
        let make = || -> Result<_> {
            let started = SystemTime::now();
            let Attempt { outcome, files_read } = match job.compiler {
                Compiler::Nvrtc => nvrtc::compile(job, devices, *limit)?,
                Compiler::Nvcc => nvcc::compile(job, devices, *limit)?,
            };
            let inputs = Inputs::new(files_read, &job.folders(), &self.ownership(job.compiler, devices));
            let keep = match &outcome {
                _ if inputs.changed_since(started) => Keep::Never,
                _ if self.is_temporary => Keep::InMemory,
                Ok(_) => Keep::OnDisk,
                // nvcc is tried next, so later runs need not wait for NVRTC to fail again.
                Err(_) if job.compiler == Compiler::Nvrtc && devices.nvcc().is_ok() => Keep::OnDisk,
                Err(log) if diagnostics::is_about_the_machine(log) => Keep::Never,
                Err(_) => Keep::InMemory,
            };
            Ok((Record { inputs, outcome: outcome.map(|code| (T::of(code.image), code.entry)) }, keep))
        };
        // A file that was saved while the compiler ran is compiled again, as `watch` would not see that change.
        let make_current = || make().and_then(|made| if made.1 == Keep::Never { make() } else { Ok(made) });
        let key = (RECORD_FORMAT, T::NAME, job, machine);
        let record = devices.cache.remember(&key, |record: &Record<T>| record.inputs.are_current(), make_current)?;
        record.inputs.add_to(&mut dependencies.lock());
        Ok(record)
    }

    fn ownership(&self, compiler: Compiler, devices: &Devices) -> Ownership {
        let toolkit = match compiler {
            Compiler::Nvrtc => devices.toolkit().map(|it| [it.includes.clone(), standard::includes()].concat()),
            Compiler::Nvcc => devices.nvcc().map(|it| [it.includes(), nvcc::package_includes()].concat()),
        };
        let system =
            self.database.iter().map(|(_, flags)| flags).chain([&self.flags]).flat_map(|it| it.system_includes.clone());
        let installed = toolkit.unwrap_or_default().into_iter().chain(system).filter_map(|it| it.canonicalize().ok());
        Ownership { main: self.source.clone(), installed: installed.collect() }
    }

    fn explain(&self, log: &str, compiler: Compiler, devices: &Devices) -> Error {
        let release =
            devices.toolkit().ok().and_then(Toolkit::release).filter(|it| compiler == Compiler::Nvrtc || it.0 >= 13);
        let (major, minor) = release.unwrap_or((13, 0));
        match diagnostics::explain(log, compiler, &format!("{major}.{minor}"), &self.ownership(compiler, devices)) {
            Error::Missing(finding)
                if self.compiler == Some(Compiler::Nvrtc) && finding.to_string().contains("host ") =>
            {
                let finding = finding.into_kind(crate::finding::Kind::Script);
                Error::Rejected(vec![finding.fix("NVRTC takes device code alone: leave out the option `compiler`")])
            }
            other => other,
        }
    }
}

/// Whether it can stand in C++ as a name and as nothing more.
fn can_be_instantiated(name: &str) -> bool {
    let mut depth = 0;
    let is_allowed = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth >= 0 && (c.is_alphanumeric() || "_$:<>(),*&+-|!=.%^~[] ".contains(c))
    };
    name.chars().all(is_allowed) && !name.starts_with("_Z") && !name.ends_with(')') && !name.contains("<%")
}

/// The newest that the compiler, the emulator and the GPU all have.
pub fn default_architecture(compiler: Compiler, devices: &Devices) -> Result<Architecture> {
    let wanted = super::common_architecture(devices);
    let supported = match compiler {
        // Asking means loading it. Every release from 11.8 on has the emulator's architecture.
        Compiler::Nvrtc if wanted == EMULATED_ARCHITECTURE && devices.toolkit()?.release() >= Some((11, 8)) => {
            return Ok(Architecture::plain(wanted));
        }
        Compiler::Nvrtc => devices.nvrtc_architectures()?,
        Compiler::Nvcc => nvcc::architectures(devices)?,
    };
    let best = supported.iter().copied().filter(|&number| number <= wanted).max();
    Ok(Architecture::plain(best.unwrap_or(EMULATED_ARCHITECTURE)))
}
