//! The `Program` that a launch means: a script's, a serialized one, or one of vyre's primitives by name.

use crate::{
    error::{Error, Result, bad_request, lacks, without_advice},
    operations::type_name,
    protocol::{self, Launch, Param, Role, Signature},
    translate::translate,
};
use serde_json::{Map, Value};
use vyre_driver::DispatchConfig;
use vyre_driver_cuda::codegen::program_to_ptx;
use vyre_foundation::{
    fp_parity::BACKEND_TRANSCENDENTAL_ULP_BUDGET,
    ir::{BufferAccess, BufferDecl, Program},
    validate::{BackendCapabilities, ValidationOptions, validate::validate_with_options},
};
use vyre_primitives::{
    bitset::popcount::bitset_popcount,
    decode::rle_segment_lengths::rle_segment_lengths,
    graph::program_graph::ProgramGraphShape,
    parsing::{
        line_splice_classify::{line_splice_classify, line_splice_classify_u8},
        planar_rewrite::planar_rewrite_schedule,
    },
    predicate::edge::edge,
};

/// A name, the names of its arguments, and a builder that takes their values in that order.
type Primitive = (&'static str, &'static [&'static str], fn(&[u32]) -> Program);

const PRIMITIVES: [Primitive; 6] = [
    ("bitset_popcount", &["words"], |n| bitset_popcount("input", "count_words", n[0])),
    ("edge", &["node_count", "edge_count", "edge_kind_mask"], |n| {
        edge(ProgramGraphShape::new(n[0], n[1]), "frontier_in", "frontier_out", n[2])
    }),
    ("line_splice_classify", &["byte_count"], |n| line_splice_classify(n[0])),
    ("line_splice_classify_u8", &["byte_count"], |n| line_splice_classify_u8(n[0])),
    ("planar_rewrite_schedule", &["h", "w", "k"], |n| {
        planar_rewrite_schedule("candidates", "chosen", n[0], n[1], n[2])
    }),
    ("rle_segment_lengths", &["segment_count"], |n| rle_segment_lengths(n[0])),
];

/// A program that vyre has found valid, ready to launch.
pub struct Prepared<'a> {
    pub program: Program,
    pub launch: &'a Launch,
}

impl<'a> Prepared<'a> {
    pub fn new(launch: &'a Launch) -> Result<Self> {
        let buffers = Vec::from_iter(launch.params.iter().flat_map(|param| param.buffer));
        if buffers.iter().enumerate().any(|(place, buffer)| buffers[..place].contains(buffer)) {
            return lacks("two parameters that share a buffer");
        }
        let program = match &launch.program {
            protocol::Program::Scripted(scripted) => {
                let program = translate(scripted, launch)?;
                if let Some(reason) = objection(&program) {
                    return Err(Error::Refused(reason));
                }
                program
            }
            own => own_program(own)?,
        };
        match bound_buffers(&program).count() == launch.params.len() {
            true => Ok(Self { program, launch }),
            false => bad_request("the launch does not have one parameter for each of the program's buffers"),
        }
    }

    /// vyre compiles `exp` and its kin only with a budget for their error. With one it approximates `recip` too, so
    /// only a program that needs it gets one.
    pub fn config(&self) -> DispatchConfig {
        let mut config = DispatchConfig::default();
        config.grid_override = Some(self.launch.grid);
        if program_to_ptx(&self.program, &config).is_err_and(|error| error.contains("ulp_budget")) {
            config.ulp_budget = u8::try_from(BACKEND_TRANSCENDENTAL_ULP_BUDGET).ok();
        }
        config
    }

    pub fn bindings(&self) -> impl Iterator<Item = (&BufferDecl, &'a Param)> {
        bound_buffers(&self.program).zip(&self.launch.params)
    }
}

fn bound_buffers(program: &Program) -> impl Iterator<Item = &BufferDecl> {
    program.buffers().iter().filter(|buffer| buffer.access() != BufferAccess::Workgroup)
}

/// Why vyre's validator refuses the program.
fn objection(program: &Program) -> Option<String> {
    let capabilities = BackendCapabilities { supports_subgroup_ops: true, ..Default::default() };
    let report = validate_with_options(program, ValidationOptions::default().with_backend_capabilities(capabilities));
    report.errors.first().map(|error| without_advice(&error.message()).into())
}

fn own_program(program: &protocol::Program) -> Result<Program> {
    let program = match program {
        protocol::Program::Named { name, arguments } => primitive(name, arguments)?,
        protocol::Program::Serialized(bytes) => Program::from_wire(&bytes.0).map_err(Error::of_vyre)?,
        protocol::Program::Scripted(_) => return bad_request("a scripted program has its own signature"),
    };
    objection(&program).map_or(Ok(program), |reason| Err(Error::Failed(format!("the program is not valid: {reason}"))))
}

fn primitive(name: &str, arguments: &Map<String, Value>) -> Result<Program> {
    let Some((_, names, build)) = PRIMITIVES.iter().find(|it| it.0 == name) else {
        return bad_request(format!(
            "there is no program `{name}`; there are {}",
            PRIMITIVES.map(|it| it.0).join(", ")
        ));
    };
    let value = |name: &&str| u32::try_from(arguments.get(*name)?.as_u64()?).ok();
    match names.iter().map(value).collect::<Option<Vec<_>>>() {
        Some(values) if values.len() == arguments.len() => Ok(build(&values)),
        _ => bad_request(format!("`{name}` takes these, each a whole number below 2^32: {}", names.join(", "))),
    }
}

pub fn signature(program: &protocol::Program) -> Result<Signature> {
    let program = own_program(program)?;
    let param = |buffer: &BufferDecl| {
        let Some(ty) = type_name(&buffer.element()) else {
            return lacks(format!("a script's type for a buffer of {}", buffer.element()));
        };
        let role = match buffer.access() {
            _ if buffer.is_backend_allocated_output() => Role::Output,
            BufferAccess::ReadWrite => Role::Inout,
            _ => Role::Input,
        };
        let len = Some(buffer.count() as usize).filter(|&count| count > 0);
        Ok(Param { name: buffer.name().into(), role, ty: ty.into(), len, buffer: None, value: None })
    };
    Ok(Signature {
        workgroup: program.workgroup_size(),
        params: bound_buffers(&program).map(param).collect::<Result<_>>()?,
    })
}
