//! A kernel in any language, and the forms of a scripted one that the paths run. Each form is made once.

mod layout;
mod link;
mod unit;

pub use layout::{Field, Form, Given, Holder, Layout, POINTER_BYTES};
pub use link::{Linked, lint_ptx};
pub use unit::{Foreign, SharedDependencies, Unit, UnitSource, lint_cuda};

use super::{CheckContext, Checked, Failure, Path};
use crate::{
    base::Source,
    codegen::{self, Generated},
    device::{Building, CompileJob, Output},
    frontend::cuda::{Compiler, default_architecture},
    ir::{Signature, Validated},
    ptx::{self, emulator, isa::Effect, syntax::Origin},
};
use std::{cell::OnceCell, rc::Rc};
use unit::get_or_try;

pub enum Code {
    Scripted(Validated),
    Foreign(Foreign),
}

pub struct Kernel {
    pub code: Code,
    /// Each pair is of the generated PTX and of the generated CUDA C++.
    generated: [OnceCell<Generated>; 2],
    linked: [OnceCell<Linked>; 2],
    emulated: [OnceCell<emulator::Kernel>; 2],
    building: [OnceCell<Building>; 2],
}

fn goes_through_nvrtc(path: Path) -> bool {
    matches!(path, Path::EmulatorNvrtc | Path::Compiled)
}

impl Kernel {
    pub fn new(code: Code) -> Self {
        let (generated, linked, emulated, building) = Default::default();
        Self { code, generated, linked, emulated, building }
    }

    pub fn signature(&self) -> &Signature {
        match &self.code {
            Code::Scripted(program) => &program.signature,
            Code::Foreign(foreign) => &foreign.signature,
        }
    }

    pub fn program(&self) -> Option<&Validated> {
        if let Code::Scripted(program) = &self.code { Some(program) } else { None }
    }

    pub fn foreign(&self) -> Option<&Foreign> {
        if let Code::Foreign(foreign) = &self.code { Some(foreign) } else { None }
    }

    /// Whether the two run the same code.
    pub fn shares_code_with(&self, other: &Self) -> bool {
        self.units(other).map_or(std::ptr::eq(self, other), |(ours, theirs)| std::ptr::eq(ours, theirs))
    }

    /// Whether the two have the same `__device__` variables, which last from one launch to the next.
    pub(super) fn shares_variables_with(&self, other: &Self) -> bool {
        self.units(other).map_or(std::ptr::eq(self, other), |(ours, theirs)| Rc::ptr_eq(&ours.family, &theirs.family))
    }

    fn units<'a>(&'a self, other: &'a Self) -> Option<(&'a Unit, &'a Unit)> {
        Some((&self.foreign()?.unit, &other.foreign()?.unit))
    }

    /// In the PTX that has been linked so far.
    pub(super) fn has_atomic_instructions(&self) -> bool {
        let linked =
            self.linked.iter().filter_map(OnceCell::get).chain(self.foreign().and_then(|it| it.unit.linked_so_far()));
        linked.flat_map(|linked| linked.module.instructions()).any(|instruction| instruction.effect == Effect::Atomic)
    }

    fn generate(&self, program: &Validated, cuda: bool) -> &Generated {
        self.generated[usize::from(cuda)]
            .get_or_init(|| if cuda { codegen::cuda::generate(program) } else { codegen::ptx::generate(program) })
    }

    /// The PTX that `path` runs.
    pub fn linked(&self, path: Path, context: &mut CheckContext) -> Checked<&Linked> {
        let (program, through_nvrtc) = match &self.code {
            Code::Scripted(program) => (program, goes_through_nvrtc(path)),
            Code::Foreign(Foreign { unit, signature, layout }) => {
                let linked = unit.linked(context)?;
                return linked.require_agreement(signature, layout).map(|()| linked);
            }
        };
        get_or_try(&self.linked[usize::from(through_nvrtc)], || {
            let generated @ Generated { entry, text, .. } = self.generate(program, through_nvrtc);
            let (source, entry) = match through_nvrtc {
                true => {
                    let job = nvrtc_job(text, entry, Output::Ptx, context)?;
                    let building = context.devices.compile(job, None, &context.deadline)?;
                    let code = building.wait_outside(&mut context.deadline).clone()?;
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
            Ok(Linked { module: module.map_err(invalid)?, entry })
        })
    }

    pub fn emulated(&self, path: Path, context: &mut CheckContext) -> Checked<&emulator::Kernel> {
        let linked = self.linked(path, context)?;
        match &self.code {
            Code::Scripted(_) => get_or_try(&self.emulated[usize::from(goes_through_nvrtc(path))], || linked.decode()),
            Code::Foreign(foreign) => foreign.unit.emulated(context),
        }
    }

    /// What a GPU path loads. It may not be built yet.
    pub(super) fn building(&self, path: Path, context: &mut CheckContext) -> Checked<&Building> {
        let is_compiled = path == Path::Compiled;
        let program = match &self.code {
            Code::Scripted(program) => program,
            Code::Foreign(foreign) => {
                return self.linked(path, context).and_then(|_| foreign.unit.building(is_compiled, context));
            }
        };
        get_or_try(&self.building[usize::from(is_compiled)], || {
            let generated = self.generate(program, is_compiled);
            let (common, own) = generated.parts();
            Ok(match is_compiled {
                true => {
                    let job = nvrtc_job(own, &generated.entry, Output::Cubin, context)?;
                    context.devices.compile(job, Some(&common), &context.deadline)?
                }
                false => context.devices.assemble(own, &generated.entry, Some(&common), &context.deadline)?,
            })
        })
    }

    /// The same CUDA, Triton or PTX kernel with other PTX, in which every line keeps its number.
    pub fn rewritten(&self, ptx: String, context: &mut CheckContext) -> Checked<Rc<Self>> {
        let Code::Foreign(foreign) = &self.code else {
            return Err(Failure::mistake("a scripted kernel's PTX cannot be rewritten", "change its program"));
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
