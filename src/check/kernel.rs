//! A kernel in any language, and the forms of it that the paths run. Each form is made once.

use super::{Bench, Checked, CudaFile, Path, link};
use crate::{
    base::{Location, Source},
    codegen::{self, Generated},
    device::{Building, CompileJob, Compiled, Output},
    ir::{Signature, Validated},
    ptx::{
        emulator,
        syntax::{Instruction, Module},
    },
};
use std::{cell::OnceCell, sync::Arc};

/// The newest architecture whose instructions the emulator runs.
const EMULATED_ARCHITECTURE: u32 = 90;

pub enum Code {
    Scripted(Validated),
    Cuda(CudaFile, Signature),
    Ptx(Arc<Source>, Signature),
}

/// PTX that has passed lint, and whose entry takes what the script declared.
pub struct Linked {
    pub module: Module,
    pub entry: String,
}

pub struct Kernel {
    pub code: Code,
    generated: [OnceCell<Generated>; 2],
    /// As the generator or the user wrote it, and from NVRTC.
    linked: [OnceCell<Linked>; 2],
    emulated: [OnceCell<emulator::Kernel>; 2],
    building: [OnceCell<Building>; 2],
}

fn get_or_try<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Checked<T>) -> Checked<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl Kernel {
    pub fn new(code: Code) -> Self {
        let (generated, linked, emulated, building) = Default::default();
        Self { code, generated, linked, emulated, building }
    }

    pub fn signature(&self) -> &Signature {
        match &self.code {
            Code::Scripted(program) => &program.signature,
            Code::Cuda(_, signature) | Code::Ptx(_, signature) => signature,
        }
    }

    pub fn program(&self) -> Option<&Validated> {
        if let Code::Scripted(program) = &self.code { Some(program) } else { None }
    }

    /// In the PTX that has been linked so far.
    pub(super) fn has_atomic_instructions(&self) -> bool {
        let mut instructions =
            self.linked.iter().filter_map(OnceCell::get).flat_map(|linked| linked.module.all_instructions());
        instructions.any(|instruction| matches!(instruction.spelling().split('.').next(), Some("atom" | "red")))
    }

    fn generate(&self, program: &Validated, cuda: bool) -> &Generated {
        self.generated[usize::from(cuda)]
            .get_or_init(|| if cuda { codegen::cuda::generate(program) } else { codegen::ptx::generate(program) })
    }

    fn goes_through_nvrtc(&self, path: Path) -> bool {
        match self.code {
            Code::Scripted(_) => matches!(path, Path::EmulatorNvrtc | Path::Compiled),
            Code::Cuda(..) => true,
            Code::Ptx(..) => false,
        }
    }

    /// The PTX that `path` runs.
    pub fn linked(&self, path: Path, bench: &mut Bench) -> Checked<&Linked> {
        let through_nvrtc = self.goes_through_nvrtc(path);
        get_or_try(&self.linked[usize::from(through_nvrtc)], || {
            let (source, entry) = match &self.code {
                Code::Ptx(source, signature) => (source.clone(), signature.name.clone()),
                Code::Scripted(program) if !through_nvrtc => {
                    let generated = self.generate(program, false);
                    (Source::new("generated.ptx", &generated.text), generated.entry.clone())
                }
                Code::Scripted(program) => {
                    let Generated { entry, text, .. } = self.generate(program, true);
                    let job = nvrtc_job(text, entry, Output::Ptx, bench)?;
                    nvrtc_ptx(bench.devices.compile(job, Some(&[]), &mut bench.deadline)?)
                }
                Code::Cuda(file, signature) => {
                    nvrtc_ptx(file.compile(&signature.name, architecture(Output::Ptx, bench)?, Output::Ptx, bench)?)
                }
            };
            link::link(&source, &entry, self.signature(), |module, instruction| {
                self.place(module, instruction, through_nvrtc)
            })
        })
    }

    pub fn emulated(&self, path: Path, bench: &mut Bench) -> Checked<&emulator::Kernel> {
        let through_nvrtc = self.goes_through_nvrtc(path);
        get_or_try(&self.emulated[usize::from(through_nvrtc)], || {
            let Linked { module, entry } = self.linked(path, bench)?;
            Ok(emulator::Kernel::new(module, entry, &|instruction| self.place(module, instruction, through_nvrtc))?)
        })
    }

    /// What a GPU path loads. It may not be built yet.
    pub(super) fn building(&self, path: Path, bench: &mut Bench) -> Checked<&Building> {
        let is_compiled = path == Path::Compiled;
        get_or_try(&self.building[usize::from(is_compiled)], || {
            if let Code::Scripted(program) = &self.code {
                let generated = self.generate(program, is_compiled);
                let (common, own) = generated.parts();
                return Ok(match is_compiled {
                    true => bench.devices.compile_generated(
                        nvrtc_job(own, &generated.entry, Output::Cubin, bench)?,
                        &common,
                        &bench.deadline,
                    )?,
                    false => bench.devices.assemble(own, &generated.entry, Some(&common), &bench.deadline)?,
                });
            }
            let Linked { module, entry } = self.linked(path, bench)?;
            Ok(match &self.code {
                Code::Cuda(file, signature) if is_compiled => {
                    let Compiled { image, entry } =
                        file.compile(&signature.name, architecture(Output::Cubin, bench)?, Output::Cubin, bench)?;
                    Building::of_image(image, entry)
                }
                Code::Cuda(..) => {
                    bench.devices.require_nvrtc_for_gpu(Output::Ptx)?;
                    Building::of_image(module.source.text.clone().into(), entry.clone())
                }
                _ if is_compiled => bench.devices.assemble(&module.source.text, entry, None, &bench.deadline)?,
                _ => Building::of_image(module.source.text.clone().into(), entry.clone()),
            })
        })
    }

    /// `None` for what NVRTC added of its own or of CUDA's libraries, which has no line in the user's files.
    pub fn users_line(&self, module: &Module, instruction: &Instruction) -> Option<Location> {
        match &self.code {
            Code::Cuda(file, _) => file.place(module, instruction),
            _ => Some(self.place(module, instruction, false)),
        }
    }

    /// The line that the user wrote for an instruction.
    fn place(&self, module: &Module, instruction: &Instruction, through_nvrtc: bool) -> Location {
        match &self.code {
            Code::Ptx(source, _) => source.at(instruction.line, 0),
            Code::Cuda(file, _) => {
                file.place(module, instruction).unwrap_or_else(|| module.source.at(instruction.line, 0))
            }
            Code::Scripted(program) => {
                let line = if through_nvrtc {
                    instruction.origins.last().map_or(0, |origin| origin.line)
                } else {
                    instruction.line
                };
                let span = self.generate(program, through_nvrtc).origin(line);
                span.map_or(&program.signature.at, |span| program.location(span)).clone()
            }
        }
    }
}

fn architecture(output: Output, bench: &Bench) -> Checked<String> {
    let gpu = bench.devices.require_nvrtc_for_gpu(Output::Cubin).and_then(|()| Ok(bench.devices.gpu()?.architecture));
    Ok(match output {
        Output::Cubin => format!("-arch=sm_{}", gpu?),
        Output::Ptx => format!("-arch=compute_{}", gpu.unwrap_or(EMULATED_ARCHITECTURE).min(EMULATED_ARCHITECTURE)),
    })
}

/// For generated CUDA C++.
fn nvrtc_job(source: &str, entry: &str, output: Output, bench: &Bench) -> Checked<CompileJob> {
    let lines = (output == Output::Ptx).then_some("-lineinfo");
    let options = codegen::cuda::OPTIONS
        .iter()
        .copied()
        .chain(lines)
        .map(String::from)
        .chain([architecture(output, bench)?])
        .collect();
    Ok(CompileJob { file_name: "generated.cu".into(), source: source.into(), entry: entry.into(), options, output })
}

fn nvrtc_ptx(Compiled { image, entry }: Compiled) -> (Arc<Source>, String) {
    (Source::new("nvrtc.ptx", String::from_utf8_lossy(&image)), entry)
}
