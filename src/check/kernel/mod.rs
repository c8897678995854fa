//! A kernel in any language, and the forms of a scripted one that the paths run. Each form is made once.

mod backend;
mod layout;
mod link;
mod unit;

pub use backend::BackendKernel;
pub use layout::{Field, Form, Given, Holder, Layout, POINTER_BYTES};
pub use link::{EntryModule, lint_ptx};
pub use unit::{Foreign, SharedDependencies, Unit, UnitSource, lint_cuda};

use super::{CheckContext, Checked, Failure, Path};
use crate::{
    base::Source,
    codegen::{self, Generated},
    device::{CompileJob, Output, PendingCode},
    frontend::cuda::{Compiler, default_architecture},
    ir::{Action, Expr, Position, Signature, Validated},
    lanes::Space,
    ptx::{
        self, emulator,
        isa::{Effect, Modifier, StateSpace},
        syntax::Origin,
    },
};
use std::{cell::OnceCell, rc::Rc};
use unit::get_or_try;

pub enum Code {
    Scripted(Validated),
    Foreign(Foreign),
    Backend(BackendKernel),
}

pub struct Kernel {
    pub code: Code,
    /// For a scripted kernel: what is made from its generated PTX, and from its generated CUDA C++.
    from_ptx: Forms,
    from_cuda: Forms,
    /// Its program under the back end's rules.
    restated: OnceCell<Validated>,
}

#[derive(Default)]
struct Forms {
    generated: OnceCell<Generated>,
    module: OnceCell<EntryModule>,
    emulated: OnceCell<emulator::Kernel>,
    gpu_code: OnceCell<PendingCode>,
}

fn goes_through_nvrtc(path: Path) -> bool {
    matches!(path, Path::EmulatorNvrtc | Path::Compiled)
}

impl Kernel {
    pub fn new(code: Code) -> Self {
        Self { code, from_ptx: Forms::default(), from_cuda: Forms::default(), restated: OnceCell::new() }
    }

    pub fn signature(&self) -> &Signature {
        match &self.code {
            Code::Scripted(program) => &program.signature,
            Code::Foreign(foreign) => &foreign.signature,
            Code::Backend(own) => &own.signature,
        }
    }

    pub fn program(&self) -> Option<&Validated> {
        if let Code::Scripted(program) = &self.code { Some(program) } else { None }
    }

    /// What the reference runs.
    pub(super) fn reference_program(&self, context: &mut CheckContext) -> Checked<Option<&Validated>> {
        let backend = if context.follows_backend_rules { context.backend()? } else { None };
        let (Some(program), Some(backend)) = (self.program(), backend) else { return Ok(self.program()) };
        let restate = || Ok(backend.restate(program).map_err(|error| error.finding(&format!("`{}`", backend.name)))?);
        get_or_try(&self.restated, restate).map(Some)
    }

    pub fn foreign(&self) -> Option<&Foreign> {
        if let Code::Foreign(foreign) = &self.code { Some(foreign) } else { None }
    }

    /// Whether this parameter holds addresses or scratch space that the launch itself provides.
    pub fn is_table(&self, param: usize) -> bool {
        self.foreign().is_some_and(|foreign| foreign.layout.is_table(param))
    }

    /// Its unit, if it is a host function.
    pub fn launcher(&self) -> Option<&Unit> {
        self.foreign().map(|foreign| &*foreign.unit).filter(|unit| unit.is_launcher())
    }

    /// Whether the two run the same code.
    pub fn shares_code_with(&self, other: &Self) -> bool {
        self.units(other).map_or(std::ptr::eq(self, other), |(ours, theirs)| std::ptr::eq(ours, theirs))
    }

    /// Whether the two are one kernel, though perhaps built or loaded twice.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let linked = |kernel: &Self| Some(kernel.foreign()?.unit.linked_so_far()?.module.text());
        let is_same_program = || self.program().zip(other.program()).is_some_and(|(a, b)| a.has_same_code(b));
        self.signature().workgroup == other.signature().workgroup
            && (self.shares_code_with(other)
                || is_same_program()
                || linked(self).is_some_and(|it| Some(it) == linked(other)))
    }

    /// Whether each workgroup's work follows from its number alone, and not from how many there are.
    pub(super) fn divides_work_by_group_number(&self) -> bool {
        let Some(program) = self.program() else {
            let text =
                self.foreign().and_then(|it| it.unit.linked_so_far()).map(|it| it.module.text()).unwrap_or_default();
            return text.contains("%ctaid") && !text.contains("%nctaid");
        };
        let statements = program.statements();
        let reads = |wanted| {
            statements.iter().any(|it| matches!(it.action, Action::Let(_, Expr::Position(read, _)) if read == wanted))
        };
        (reads(Position::Gid) || reads(Position::GroupId)) && !reads(Position::GroupCount)
    }

    /// Whether the two have the same `__device__` variables, which last from one launch to the next.
    pub(super) fn shares_variables_with(&self, other: &Self) -> bool {
        self.units(other).map_or(std::ptr::eq(self, other), |(ours, theirs)| Rc::ptr_eq(&ours.family, &theirs.family))
    }

    fn units<'a>(&'a self, other: &'a Self) -> Option<(&'a Unit, &'a Unit)> {
        Some((&self.foreign()?.unit, &other.foreign()?.unit))
    }

    /// For a file's kernel it is known only once a path has run it. A generic address may be in any space.
    pub(super) fn has_atomics(&self, spaces: &[Space]) -> bool {
        if let Some(program) = self.program() {
            return program.statements().iter().any(|stmt| {
                matches!(&stmt.action, Action::Let(_, Expr::Atomic(_, at, _)) if spaces.contains(&program.memory(at.memory).space))
            });
        }
        let instructions =
            self.foreign().and_then(|it| it.unit.linked_so_far()).into_iter().flat_map(|it| it.module.instructions());
        let mut atomics = instructions.filter(|it| it.effect == Effect::Atomic || it.has(Modifier::Reduce));
        atomics.any(|atomic| {
            spaces.contains(&Space::Shared) || atomic.is_in(StateSpace::Global) || !atomic.is_in(StateSpace::Shared)
        })
    }

    fn forms(&self, path: Path) -> &Forms {
        if goes_through_nvrtc(path) { &self.from_cuda } else { &self.from_ptx }
    }

    fn generate(&self, program: &Validated, path: Path) -> &Generated {
        let generate = if goes_through_nvrtc(path) { codegen::cuda::generate } else { codegen::ptx::generate };
        self.forms(path).generated.get_or_init(|| generate(program))
    }

    /// The PTX that `path` runs.
    pub fn entry_module(&self, path: Path, context: &mut CheckContext) -> Checked<&EntryModule> {
        let (program, through_nvrtc) = match &self.code {
            Code::Scripted(program) => (program, goes_through_nvrtc(path)),
            Code::Backend(_) => return Err(self.only_on_backend()),
            Code::Foreign(Foreign { unit, signature, layout }) => {
                let linked = unit.entry_module(context)?;
                return linked.require_agreement(signature, layout).map(|()| linked);
            }
        };
        get_or_try(&self.forms(path).module, || {
            let generated @ Generated { entry, text, .. } = self.generate(program, path);
            let (source, entry) = match through_nvrtc {
                true => {
                    let job = nvrtc_job(text, entry, Output::Ptx, context)?;
                    let building = context.devices.compile(job, None, &context.deadline)?;
                    let code = building.wait_untimed(&mut context.deadline).clone()?;
                    (Source::new("nvrtc.ptx", String::from_utf8_lossy(&code.bundle.image)), code.entry)
                }
                false => (Source::new("generated.ptx", text), entry.clone()),
            };
            // Each instruction is placed at the line of the script that it was generated for.
            let locate = |line, origins: &[Origin]| {
                let span = generated.origin(if through_nvrtc { origins.last().map_or(0, |it| it.line) } else { line });
                Some(span.map_or(&program.signature.at, |span| program.location(span)).clone())
            };
            let module =
                ptx::parse(&source).and_then(|it| ptx::validate(&it, &locate).map_err(|mut all| all.remove(0)));
            let invalid = |error| Failure::internal(format!("the PTX that it generated is not valid: {error}"));
            Ok(EntryModule { module: module.map_err(invalid)?, entry })
        })
    }

    pub fn emulated(&self, path: Path, context: &mut CheckContext) -> Checked<&emulator::Kernel> {
        let linked = self.entry_module(path, context)?;
        match &self.code {
            Code::Foreign(foreign) => foreign.unit.emulated(context),
            _ => get_or_try(&self.forms(path).emulated, || linked.decode(&[])),
        }
    }

    /// What a GPU path loads. It may not be built yet.
    pub(super) fn gpu_code(&self, path: Path, context: &mut CheckContext) -> Checked<&PendingCode> {
        let program = match &self.code {
            Code::Scripted(program) => program,
            Code::Backend(_) => return Err(self.only_on_backend()),
            Code::Foreign(foreign) => {
                return self.entry_module(path, context).and_then(|_| foreign.unit.gpu_code(path, context));
            }
        };
        get_or_try(&self.forms(path).gpu_code, || {
            let generated = self.generate(program, path);
            context.devices.gpu()?.require_architecture(generated.architecture)?;
            let (common, own) = generated.parts();
            Ok(match goes_through_nvrtc(path) {
                true => {
                    let job = nvrtc_job(own, &generated.entry, Output::Cubin, context)?;
                    context.devices.compile(job, Some(&common), &context.deadline)?
                }
                false => context.devices.assemble(own, &generated.entry, false, Some(&common), &context.deadline)?,
            })
        })
    }

    /// The same CUDA, Triton or PTX kernel with other PTX, which is from the same lines of source.
    pub fn rewritten(&self, ptx: String, context: &mut CheckContext) -> Checked<Rc<Self>> {
        let Code::Foreign(foreign) = &self.code else {
            return Err(Failure::mistake("only the PTX of a file can be rewritten", "change its program"));
        };
        let unit = Rc::new(foreign.unit.rewritten(ptx, context)?);
        Ok(Rc::new(Self::new(Code::Foreign(Foreign { unit, ..foreign.clone() }))))
    }
}

/// For generated CUDA C++. An NVRTC that is older than the GPU makes PTX in place of a cubin, which the driver finishes.
fn nvrtc_job(source: &str, entry: &str, wanted: Output, context: &CheckContext) -> Checked<CompileJob> {
    let devices = &context.devices;
    let gpu =
        (wanted == Output::Cubin).then(|| devices.require_nvrtc_for_gpu().and_then(|()| devices.gpu())).transpose()?;
    let (output, target) = match gpu.map(|gpu| gpu.architecture) {
        Some(gpu) if devices.nvrtc_architectures()?.contains(&gpu) => (Output::Cubin, format!("-arch=sm_{gpu}")),
        _ => (Output::Ptx, format!("-arch=compute_{}", default_architecture(Compiler::Nvrtc, devices)?)),
    };
    let lines = (wanted == Output::Ptx).then_some("-lineinfo");
    let options = codegen::cuda::OPTIONS.iter().copied().chain(lines).map(String::from).chain([target]).collect();
    let (file_name, source, entry) = ("generated.cu".into(), source.into(), entry.into());
    Ok(CompileJob { file_name, source, entry, options, output, ..CompileJob::default() })
}
