//! Defining kernels, scripted or from a file, and looking at their code.

use crate::{
    base::Source,
    check::{self, Code, CudaFile, Kernel, Path},
    codegen,
    ir::{Builder, Expr, Memory, Param, Role, Signature},
    sanitize::Finding,
    script::{
        call::{Api, Call, Options, Outcome, mistake, value},
        convert::describe,
    },
};
use rhai::{Dynamic, Map};
use std::{rc::Rc, sync::Arc};

pub(super) const DEFAULT_WORKGROUP: [u32; 3] = [128, 1, 1];

pub(super) fn bind(api: &mut Api) {
    api.about(
        "Runs the closure once, and records a kernel. Options: `workgroup` (a number or `[x, y, z]`), and `ftz`, \
         which flushes f32 subnormals on every path.",
    );
    api.function("kernel(name, #{ workgroup: 128 }?, || …)", |call| {
        let last = call.args.len() - 1;
        let options = call.options(if last == 1 { usize::MAX } else { 1 }, &["workgroup", "ftz"])?;
        let builder = Builder::new(
            &call.arg::<String>(0)?,
            options.get("workgroup")?.unwrap_or(DEFAULT_WORKGROUP),
            options.get("ftz")?.unwrap_or(false),
            call.at(),
        );
        let (builder, _) = call.record(builder, false, || call.invoke(&call.arg(last)?, []))?;
        finished(Code::Scripted(builder.finish()?))
    });
    api.about(
        "A kernel from a .cu file. The closure declares its parameters, in order. Options: `workgroup`, `defines` \
         (macros by name), `include` (folders), `flags` (for NVRTC).",
    );
    api.function("cuda(path, name, #{ workgroup: 128 }, || …)", |call| {
        let options = call.options(2, &["workgroup", "defines", "include", "flags"])?;
        finished(Code::Cuda(cuda_file(call, &options)?, declared_signature(call, &options)?))
    });
    api.about("A kernel from a .ptx file. The closure declares its parameters, in order.");
    api.function("ptx(path, name, #{ workgroup: 128 }, || …)", |call| {
        finished(Code::Ptx(runnable_ptx(call)?, declared_signature(call, &call.options(2, &["workgroup"])?)?))
    });

    for (role, about) in [
        (Role::Input, "is only read"),
        (Role::Output, "starts undefined, and must be written in full"),
        (Role::Inout, "starts with the launch's value, and may be written"),
    ] {
        api.about(format!("Declares a buffer that {about}."));
        api.function(&format!("{role}(name, TYPE, len)"), move |call| {
            call.array(Memory::Buffer(declare(call, role, call.arg(2)?)?))
        });
    }
    api.about(
        "Declares a value that is the same in every thread. A CUDA or PTX kernel takes a struct as `len` lanes of \
         U8.",
    );
    api.function("param(name, TYPE, len?)", |call| {
        let len = call.optional(2)?.unwrap_or(1);
        let index = declare(call, Role::Scalar, len)?;
        let declares_only = call.declaring()?.declares_only;
        match (declares_only, len) {
            (true, _) => Ok(Dynamic::UNIT),
            (false, 1) => call.define(Expr::Param(index)),
            (false, _) => mistake(
                "only a CUDA or PTX kernel takes a struct by value",
                "use one `param` for each field, or an `input`",
            ),
        }
    });

    api.about(
        "Checks a .ptx file, a .cu file or a kernel without running it. Gives `valid`, `errors` and `warnings`. The \
         options are `defines`, `include` and `flags`, as for `cuda`.",
    );
    api.function("lint(path_or_kernel, options?)", lint);
    api.about("The kernel's PTX.");
    api.method::<Rc<Kernel>>("ptx_text(kernel)", |call| value(ptx_of(call)?.text.clone()));
    api.about("The CUDA C++ that is generated for a scripted kernel.");
    api.method::<Rc<Kernel>>("cuda_text(kernel)", |call| match call.arg::<Rc<Kernel>>(0)?.program() {
        Some(program) => value(codegen::cuda::generate(program).text),
        None => mistake("only a scripted kernel has generated CUDA C++", "use `ptx_text`"),
    });
    api.about("The spelling of each instruction in the kernel's PTX, such as \"add.rn.f32\".");
    api.method::<Rc<Kernel>>("instructions(kernel)", |call| {
        let module = crate::ptx::parse(&ptx_of(call)?)?;
        let spelt = module.all_instructions().into_iter().map(|instruction| instruction.spelling());
        value(spelt.map(Dynamic::from).collect::<rhai::Array>())
    });
}

fn finished(code: Code) -> Outcome {
    value(Rc::new(Kernel::new(code)))
}

fn declare(call: &Call, role: Role, len: usize) -> Outcome<usize> {
    let param = Param { name: call.arg(0)?, role, ty: call.arg(1)?, len, at: call.at() };
    Ok(call.declaring()?.builder.declare(param)?)
}

fn declared_signature(call: &Call, options: &Options) -> Outcome<Signature> {
    let Some(workgroup) = options.get("workgroup")? else {
        return mistake("the kernel's workgroup is not given", "add `workgroup: 128`, or `workgroup: [x, y, z]`");
    };
    let builder = Builder::new(&call.arg::<String>(1)?, workgroup, false, call.at());
    let (builder, _) = call.record(builder, true, || call.invoke(&call.arg(3)?, []))?;
    Ok(builder.finish()?.signature.clone())
}

fn source(call: &Call) -> Outcome<Arc<Source>> {
    Ok(call.host.files.read(&call.path(&call.arg::<String>(0)?))?.without_shebang())
}

/// NVIDIA's assembler takes only ASCII, even in a comment. Outside one, a `?` is as wrong as what it replaces.
fn runnable_ptx(call: &Call) -> Outcome<Arc<Source>> {
    let source = source(call)?;
    if source.text.is_ascii() {
        return Ok(source);
    }
    let note = format!("{} ran without its characters outside ASCII, which ptxas refuses", source.path.display());
    call.host.bench.borrow_mut().tally.notes.push(note);
    Ok(Source::new(&source.path, source.text.replace(|c: char| !c.is_ascii(), "?")))
}

/// Other flags can write files or load plug-ins, which a script must not.
fn is_harmless(flag: &str) -> bool {
    const NAMES: &str = "arch gpu-architecture G device-debug lineinfo generate-line-info dopt O Ofc Ofast-compile \
        maxrregcount ftz prec-sqrt prec-div fmad use_fast_math extra-device-vectorization define-macro \
        undefine-macro include-path include pre-include std builtin-move-forward builtin-initializer-list w \
        disable-warnings restrict default-device device-as-default-execution-space device-int128 device-float128 \
        diag-error diag-suppress diag-warn minimal no-source-include modify-stack-limit dw ewp extensible-whole-program";
    let name = flag.trim_start_matches('-').split(['=', ' ']).next().unwrap_or_default();
    let sets_a_level =
        |value: &str| matches!(value.trim_start_matches(['=', ' ']), "-O0" | "-O1" | "-O2" | "-O3" | "-v");
    let has_one_word = !flag.contains(" -");
    has_one_word
        && (["-D", "-U", "-I"].iter().any(|start| flag.starts_with(start))
            || NAMES.split(' ').any(|known| known == name.trim_end_matches(['0', '1', '2', '3']) || known == name))
        || ["-Xptxas", "--ptxas-options"].iter().any(|start| flag.strip_prefix(start).is_some_and(sets_a_level))
}

fn cuda_file(call: &Call, options: &Options) -> Outcome<CudaFile> {
    let mut flags: Vec<String> = options.get("flags")?.unwrap_or_default();
    if let Some(flag) = flags.iter().find(|flag| !is_harmless(flag)) {
        return mistake(
            format!("the NVRTC flag `{flag}` is not supported"),
            "use flags that only decide how code is compiled, each written `-name` or `-name=value`",
        );
    }
    for (name, given) in options.entries::<Dynamic>("defines")? {
        if given.is_variant() || given.is_array() || given.is_map() || given.is_fnptr() {
            return mistake(
                format!("the define `{name}` cannot be {}", describe(&given)),
                "give it a number or a string",
            );
        }
        flags.push(format!(
            "-D{name}={}",
            given.as_bool().map_or_else(|_| given.to_string(), |truth| u8::from(truth).to_string())
        ));
    }
    let folders: Vec<_> =
        options.get::<Vec<String>>("include")?.unwrap_or_default().iter().map(|folder| call.path(folder)).collect();
    Ok(CudaFile::new(source(call)?, &folders, flags, &mut call.host.files.dependencies.borrow_mut()))
}

fn ptx_of(call: &Call) -> Outcome<Arc<Source>> {
    let kernel: Rc<Kernel> = call.arg(0)?;
    Ok(match &kernel.code {
        Code::Scripted(program) => Source::new("generated.ptx", codegen::ptx::generate(program).text),
        Code::Ptx(source, _) => source.clone(),
        Code::Cuda(..) => kernel.linked(Path::Emulator, &mut call.host.bench.borrow_mut())?.module.source.clone(),
    })
}

fn lint(call: &Call) -> Outcome {
    let options = call.options(1, &["defines", "include", "flags"])?;
    let lint = match call.args[0].clone().into_string() {
        Ok(path) if path.ends_with(".cu") => {
            check::lint_cuda(&cuda_file(call, &options)?, &mut call.host.bench.borrow_mut())?
        }
        Ok(_) => check::lint_ptx(&source(call)?),
        Err(_) => check::lint_ptx(&ptx_of(call)?),
    };
    let messages = |findings: &[Finding]| {
        findings
            .iter()
            .map(|finding| format!("line {}: {finding}", finding.at.as_ref().map_or(0, |at| at.line)))
            .collect()
    };
    let report: [(&str, Dynamic); 3] = [
        ("valid", lint.errors.is_empty().into()),
        ("errors", messages(&lint.errors)),
        ("warnings", messages(&lint.warnings)),
    ];
    value(report.into_iter().map(|(key, entry)| (key.into(), entry)).collect::<Map>())
}
