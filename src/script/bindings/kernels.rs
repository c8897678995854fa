//! Defining scripted kernels and parameters, and looking at a kernel's code.

use super::{
    foreign::{self, Undeclared},
    launches::Launches,
};
use crate::{
    base::Source,
    check::{self, Code, Form, Kernel, Path},
    codegen,
    data::Extents,
    finding::Finding,
    ir::{Builder, Expr, Memory, Param, Role},
    script::{
        call::{Api, Call, Outcome, mistake, value},
        convert::FromScript,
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
    api.function("kernel(name, #{ workgroup: 128 }?, || …) -> Kernel", |call| {
        let last = call.args.len() - 1;
        let options = call.options(if last == 1 { usize::MAX } else { 1 }, &["workgroup", "ftz"])?;
        let builder = Builder::new(
            &call.arg::<String>(0)?,
            options.get("workgroup")?.unwrap_or(DEFAULT_WORKGROUP),
            options.get("ftz")?.unwrap_or(false),
            call.at(),
        );
        let (builder, _) = call.record(builder, false, || call.invoke(&call.arg(last)?, []))?;
        value(Rc::new(Kernel::new(Code::Scripted(builder.finish()?))))
    });
    foreign::bind(api);

    for (role, about) in [
        (Role::Input, "is only read"),
        (Role::Output, "starts undefined, and must be written in full"),
        (Role::Inout, "starts with the launch's value, and may be written"),
    ] {
        api.about(format!("Declares a buffer that {about}."));
        api.function(&format!("{role}(name, TYPE, shape) -> Buffer"), move |call| {
            call.array(Memory::Buffer(declare(call, role, call.arg(2)?)?))
        });
    }
    api.about(
        "Declares a value that is the same in every thread. A CUDA or PTX kernel takes a struct as `len` lanes of \
         U8.",
    );
    api.function("param(name, TYPE, len?) -> Value", |call| {
        let len: usize = call.optional(2)?.unwrap_or(1);
        let index = declare(call, Role::Scalar, len.into())?;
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
        "Declares one struct parameter of a CUDA or PTX kernel. The closure declares its fields, which are laid out as C \
         does, and are given to `launch` by their own names.",
    );
    api.function("fields(|| …)", |call| {
        let count = || call.declaring().map(|recording| recording.builder.program().signature.params.len());
        let first = count()?;
        if !call.declaring()?.declares_only {
            return mistake("only a CUDA or PTX kernel takes a struct by value", "declare each field by itself");
        }
        call.invoke(&call.arg(0)?, []).map(drop)?;
        let fields = first..count()?;
        if fields.is_empty() {
            return mistake("this struct has no field", "declare an empty struct as `param(name, U8)`, and give it 0");
        }
        call.declaring()?.structs.push(fields);
        Ok(Dynamic::UNIT)
    });

    api.about(
        "Checks a .ptx file, a .cu file or a kernel without running it. Gives `valid`, `errors` and `warnings`. The \
         options are those of `cuda`.",
    );
    api.function("lint(path_or_kernel, options?) -> Map", lint);
    api.about(
        "The kernel's PTX. That of a Triton kernel depends on its arguments, so give a `launch` of it. With the path \
        \"compiled\", that of a scripted kernel is what NVRTC makes of its CUDA C++. With a back end's name, that of a \
         launch is the back end's.",
    );
    on_code(api, "ptx_text(kernel, path?) -> String", |call| value(ptx_of(call, call.optional(1)?)?.text.clone()));
    api.about("The CUDA C++ that is generated for a scripted kernel.");
    api.method::<Rc<Kernel>>("cuda_text(kernel) -> String", |call| match call.arg::<Rc<Kernel>>(0)?.program() {
        Some(program) => value(codegen::cuda::generate(program).text),
        None => mistake("only a scripted kernel has generated CUDA C++", "use `ptx_text`"),
    });
    api.about("The spelling of each instruction in the kernel's PTX, such as \"add.rn.f32\".");
    on_code(api, "instructions(kernel, path?) -> Array", |call| {
        let module = crate::ptx::parse(&ptx_of(call, call.optional(1)?)?)?;
        let spelt = module.instructions().map(|instruction| module.spelling(instruction));
        value(spelt.map(Dynamic::from).collect::<rhai::Array>())
    });
}

fn on_code(api: &mut Api, usage: &str, body: fn(&Call) -> Outcome) {
    api.method::<Rc<Kernel>>(usage, body);
    api.method::<Undeclared>(usage, body);
    api.method::<Launches>(usage, body);
}

fn declare(call: &Call, role: Role, shape: Extents) -> Outcome<usize> {
    let (len, shape) = (shape.lanes(), shape.unless_flat());
    let param = Param { name: call.arg(0)?, role, ty: call.arg(1)?, len, shape, at: call.at() };
    Ok(call.declaring()?.builder.declare(param)?)
}

/// A kernel whose parameters are declared gives the PTX of its whole file, and any other only its own.
fn ptx_of(call: &Call, path: Option<Path>) -> Outcome<Arc<Source>> {
    if let Some(path) = path.filter(|path| path.is_backend()) {
        let run = call.arg::<Launches>(0)?.run(call)?;
        return Ok(call.check_context().backend_ptx(&run, path)?);
    }
    let own_ptx = |module: &crate::ptx::Module| Source::new(&module.source.path, module.text());
    let kernel = match (Undeclared::from_script(&call.args[0]), Launches::from_script(&call.args[0])) {
        (Some(Undeclared::Cuda(unit, _)), _) => {
            return Ok(own_ptx(&unit.entry_module(&mut call.check_context())?.module));
        }
        (Some(Undeclared::Triton(_)), _) => {
            return mistake("a Triton kernel's PTX depends on its arguments", "ask it of `launch(kernel, #{ … })`");
        }
        (Some(Undeclared::NoWorkgroup(kernel)), _) => kernel,
        (_, Some(launches)) => launches.first_kernel(call)?,
        _ => call.arg::<Rc<Kernel>>(0)?,
    };
    let context = &mut call.check_context();
    Ok(match &kernel.code {
        Code::Scripted(_) if matches!(path, Some(Path::Compiled | Path::EmulatorNvrtc)) => {
            own_ptx(&kernel.entry_module(Path::EmulatorNvrtc, context)?.module)
        }
        Code::Backend(_) => {
            return mistake(
                "only the back end has PTX for its own program",
                "give a launch, and the back end's name as the path",
            );
        }
        Code::Scripted(program) => Source::new("generated.ptx", codegen::ptx::generate(program).text),
        Code::Foreign(foreign) if matches!(foreign.layout.form, Form::Declared(_)) => {
            foreign.unit.whole_ptx(context)?
        }
        Code::Foreign(foreign) => own_ptx(&foreign.unit.entry_module(context)?.module),
    })
}

fn lint(call: &Call) -> Outcome {
    let options = call.options(1, &foreign::CUDA_OPTIONS[1..])?;
    let lint = match call.args[0].clone().into_string() {
        Ok(path) if path.ends_with(".cu") || path.ends_with(".cuh") => {
            let file = foreign::cuda_file(call, &options)?;
            check::lint_cuda(&file, &call.host.files.dependencies, &mut call.check_context())?
        }
        Ok(_) => check::lint_ptx(&foreign::source(call)?),
        Err(_) => check::lint_ptx(&ptx_of(call, None)?),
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
