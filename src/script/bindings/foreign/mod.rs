//! Kernels from the user's own CUDA, Triton and PTX files, and their launchers.

mod arguments;
mod cuda_launch;
mod descriptors;
mod triton;

pub(in crate::script) use arguments::{Alias, Buffers, Empty};
pub(in crate::script) use descriptors::Described;

use crate::{
    base::Source,
    check::{Code, Foreign, Invocation, Kernel, LaunchOptions, Layout, Unit, UnitSource},
    frontend::{
        Architecture,
        cuda::{Compiler, CudaFile, Flags},
        symbols,
    },
    ir::{Builder, Signature},
    script::{
        call::{Api, Call, Options, Outcome, mistake, value},
        convert::{describe, from_script},
    },
};
use rhai::{Dynamic, Map};
use std::{path::Path, rc::Rc, sync::Arc};

pub(super) const CUDA_OPTIONS: [&str; 7] =
    ["workgroup", "defines", "include", "flags", "compiler", "arch", "compile_commands"];

/// A kernel that gets the rest of its signature from a launch.
#[derive(Clone)]
pub(in crate::script) enum Undeclared {
    /// With the workgroup, if that was among its options.
    Cuda(Rc<Unit>, Option<[u32; 3]>),
    Triton(Rc<triton::Triton>),
    /// Its parameters are declared.
    NoWorkgroup(Rc<Kernel>),
}

from_script! {
    Undeclared, "a kernel";
    Architecture, "a target, such as \"sm_90a\"", |given| Architecture::parse(&String::from_script(given)?);
    Compiler, "\"nvrtc\" or \"nvcc\"", |given| match String::from_script(given)?.as_str() {
        "nvrtc" => Some(Compiler::Nvrtc),
        "nvcc" => Some(Compiler::Nvcc),
        _ => None,
    };
}

/// What a script gives to `launch`.
#[derive(Clone)]
pub(super) struct LaunchRequest {
    pub values: Map,
    pub workgroup: Option<[u32; 3]>,
    pub options: LaunchOptions,
    pub at: crate::base::Location,
}

pub(super) fn bind(api: &mut Api) {
    api.about(
        "A kernel from a .cu or .cuh file, by its name in C++. Its parameters come from the source, unless a closure \
         declares them. Options: `workgroup`, `defines` (macros by name), `include` (folders), `flags` (for the \
         compiler), `compiler` (\"nvrtc\" or \"nvcc\"), `arch` (such as \"sm_90a\"), and `compile_commands` (a \
         compilation database).",
    );
    api.function("cuda(path, name, options?, || …?) -> Kernel", |call| {
        let options = file_options(call, &CUDA_OPTIONS)?;
        let unit = unit(call, UnitSource::Cuda(cuda_file(call, &options)?))?;
        match has_closure(call) {
            true => declared(call, unit, &options),
            false => value(Undeclared::Cuda(unit, options.get("workgroup")?)),
        }
    });
    api.about(
        "A C++ function that launches kernels, by its name. It takes pointers, numbers and structs, which `launch` gives \
         as for `cuda`, with no grid. It needs `--allow-exec`. Options: `defines`, `include`, `flags`, `arch` and \
         `compile_commands`.",
    );
    api.function("host(path, name, options?) -> Kernel", |call| {
        call.require_exec("host code")?;
        let options = call.options(2, &["defines", "include", "flags", "arch", "compile_commands"])?;
        value(Undeclared::Cuda(unit(call, UnitSource::Host(cuda_file(call, &options)?))?, None))
    });
    api.about(
        "A kernel from a .ptx file. The closure declares its parameters, in order. Its one option is `workgroup`.",
    );
    api.function("ptx(path, name, options?, || …) -> Kernel", |call| {
        if !has_closure(call) {
            let fix = "declare them in a closure, as the last argument";
            return mistake("PTX does not say what a kernel's parameters are", fix);
        }
        declared(call, unit(call, UnitSource::Ptx(runnable_ptx(call)?))?, &file_options(call, &["workgroup"])?)
    });
    triton::bind(api);
    arguments::bind(api);
    descriptors::bind(api);
}

fn has_closure(call: &Call) -> bool {
    call.args.len() == 4 || call.args.get(2).is_some_and(Dynamic::is_fnptr)
}

fn file_options<'a>(call: &'a Call, known: &[&str]) -> Outcome<Options<'a>> {
    if has_closure(call) { call.options_before_closure(2, known) } else { call.options(2, known) }
}

fn unit(call: &Call, source: UnitSource) -> Outcome<Rc<Unit>> {
    Ok(Rc::new(Unit::new(source, call.arg(1)?, call.at(), call.host.files.dependencies.clone())))
}

/// As reports show it.
fn shown_name(unit: &Unit) -> String {
    symbols::shortened(&symbols::readable(&unit.name))
}

fn declared(call: &Call, unit: Rc<Unit>, options: &Options) -> Outcome {
    let workgroup = options.get("workgroup")?;
    let (ftz, declares_only) = (false, true);
    let builder = Builder::new(&shown_name(&unit), workgroup.unwrap_or([1; 3]), ftz, call.at());
    let (builder, (structs, descriptors)) = call.record(builder, declares_only, || {
        call.invoke(&call.last_arg()?, []).map(drop)?;
        let recording = &mut *call.declaring()?;
        Ok((std::mem::take(&mut recording.structs), std::mem::take(&mut recording.descriptors)))
    })?;
    let signature = builder.program().signature.clone();
    signature.validate()?;
    let layout = Rc::new(Layout::declared(&signature.params, structs, descriptors));
    let kernel = Rc::new(Kernel::new(Code::Foreign(Foreign { unit, signature, layout })));
    if workgroup.is_some() { value(kernel) } else { value(Undeclared::NoWorkgroup(kernel)) }
}

/// The kernel, for a launch that names a workgroup or else must.
pub(super) fn with_workgroup(kernel: &Rc<Kernel>, workgroup: Option<[u32; 3]>) -> Outcome<Rc<Kernel>> {
    let Some(workgroup) = workgroup else { return no_workgroup() };
    match &kernel.code {
        _ if kernel.signature().workgroup == workgroup => Ok(kernel.clone()),
        Code::Foreign(foreign) => {
            let signature = Signature { workgroup, ..foreign.signature.clone() };
            signature.validate()?;
            Ok(Rc::new(Kernel::new(Code::Foreign(Foreign { signature, ..foreign.clone() }))))
        }
        Code::Backend(_) => mistake("a back end's own program has its own workgroup", "leave `workgroup` out"),
        Code::Scripted(_) => mistake(
            "a scripted kernel is built for one workgroup, and this is another",
            "give `workgroup` to `kernel`, not to `launch`",
        ),
    }
}

fn no_workgroup<T>() -> Outcome<T> {
    mistake("the kernel's workgroup is not given", "add `workgroup: 128`, or `workgroup: [x, y, z]`, to the options")
}

/// `None` if a buffer is to come from an earlier step, and `buffers` does not know them yet.
pub(super) fn infer(
    call: &Call,
    kernel: &Undeclared,
    launch: &LaunchRequest,
    buffers: &Buffers,
) -> Outcome<Option<Invocation>> {
    match kernel {
        Undeclared::Cuda(unit, _) if unit.is_launcher() => {
            let LaunchOptions { grid, shared_bytes, cooperative, cluster, dependent, globals, .. } = &launch.options;
            if grid.or(*cluster).or(launch.workgroup).is_some()
                || *shared_bytes > 0
                || *cooperative
                || *dependent
                || !globals.is_empty()
            {
                return mistake("a launcher decides how its kernels are launched", "give `launch` only its values");
            }
            let options = LaunchOptions { grid: Some([1; 3]), ..LaunchOptions::default() };
            cuda_launch::infer(call, unit, Some([1; 3]), &LaunchRequest { options, ..launch.clone() }, buffers)
        }
        Undeclared::Cuda(unit, workgroup) => {
            cuda_launch::infer(call, unit, launch.workgroup.or(*workgroup), launch, buffers)
        }
        Undeclared::Triton(kernel) => kernel.infer(call, launch, buffers),
        Undeclared::NoWorkgroup(_) => no_workgroup(),
    }
}

pub(super) fn source(call: &Call) -> Outcome<Arc<Source>> {
    Ok(call.host.files.read(&call.path(&call.arg::<String>(0)?))?.without_shebang())
}

/// NVIDIA's assembler takes only ASCII, even in a comment. Outside one, a `?` is as wrong as what it replaces.
fn runnable_ptx(call: &Call) -> Outcome<Arc<Source>> {
    let source = source(call)?;
    if source.text.is_ascii() {
        return Ok(source);
    }
    let note = format!("{} ran without its characters outside ASCII, which ptxas refuses", source.path.display());
    call.check_context().tally.notes.push(note);
    Ok(Source::new(&source.path, source.text.replace(|c: char| !c.is_ascii(), "?")))
}

pub(super) fn cuda_file(call: &Call, options: &Options) -> Outcome<CudaFile> {
    let mut flags = Flags::default();
    for flag in options.get::<Vec<String>>("flags")?.unwrap_or_default() {
        // A path in a flag is relative to the working folder, unless only the script's folder has it.
        flags.add(&flag, &[Path::new(""), &call.path(".")])?;
    }
    for (name, given) in options.entries::<Dynamic>("defines")? {
        if given.is_variant() || given.is_array() || given.is_map() || given.is_fnptr() {
            let fix = "give it a number or a string";
            return mistake(format!("the define `{name}` cannot be {}", describe(&given)), fix);
        }
        let text = given.as_bool().map_or_else(|_| given.to_string(), |truth| u8::from(truth).to_string());
        flags.add(&format!("-D{name}={text}"), &[])?;
    }
    for folder in options.get::<Vec<String>>("include")?.unwrap_or_default() {
        flags.include(&call.path(&folder));
    }
    flags.architecture = options.get("arch")?.or(flags.architecture);
    let (source, database) = (source(call)?, options.get::<String>("compile_commands")?.map(|path| call.path(&path)));
    let file = CudaFile::new(source, flags, database, &mut call.host.files.dependencies.borrow_mut())?;
    Ok(CudaFile { compiler: options.get("compiler")?, ..file })
}
