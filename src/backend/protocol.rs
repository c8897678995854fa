//! The messages of the back-end protocol, each one line of JSON. `docs/reference/backend-protocol.md` is their manual.
//!
//! The bridge to vyre compiles this file too, so it uses nothing else of this crate.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Hello {
        protocol: u32,
    },
    /// Only for a back end's own programs.
    Describe {
        program: Program,
    },
    /// `sm` is 90 for sm_90.
    Compile {
        launch: Launch,
        sm: u32,
    },
    Run {
        path: Route,
        buffers: Vec<Bytes>,
        launches: Vec<Launch>,
        reads: Vec<Read>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    Hello(Hello),
    Signature(Signature),
    Ptx(Ptx),
    /// One for each read.
    Outputs(Vec<Bytes>),
    /// The name of what it cannot do.
    Lacks(String),
    Error(String),
}

/// One of a back end's ways to run a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    Reference,
    Ptx,
    Direct,
    Compiled,
    Resident,
}

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub name: String,
    pub paths: Vec<Route>,
    #[serde(default)]
    pub rules: Vec<Rule>,
    /// The types that each operation takes on all of its paths. `fuzz` keeps to them.
    #[serde(default)]
    pub operations: Option<BTreeMap<String, Vec<String>>>,
}

/// Something that the back end defines otherwise than we do.
#[derive(Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    #[serde(flatten)]
    pub kind: RuleKind,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum RuleKind {
    /// Every f32 subnormal counts as a zero of its sign.
    FlushSubnormals,
    /// Outside a buffer, a load or an atomic gives 0, and a store does nothing.
    RobustAccess,
    Definition {
        op: String,
        types: Vec<String>,
        gives: Formula,
    },
    Accuracy {
        ops: Vec<String>,
        ulp: u64,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Formula {
    Number(serde_json::Number),
    /// An operand: `a`, `b` or `c`. At the start of a call, an operation.
    Name(String),
    Call(Vec<Formula>),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Program {
    Scripted(Scripted),
    Named { name: String, arguments: serde_json::Map<String, serde_json::Value> },
    Serialized(Bytes),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Scripted {
    pub name: String,
    pub ftz: bool,
    pub arrays: Vec<Array>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Array {
    /// `shared` or `local`.
    pub space: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub len: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Statement {
    pub op: String,
    pub args: Vec<Operand>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Operand>,
    /// What it reads or writes: a parameter of the launch, or an array.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub param: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub array: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub axis: Option<u8>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Vec<Statement>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Operand {
    #[serde(rename = "type")]
    pub ty: String,
    #[serde(flatten)]
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The result of this number.
    Value(u32),
    Bits(u64),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub program: Program,
    pub workgroup: [u32; 3],
    pub grid: [u32; 3],
    pub params: Vec<Param>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub role: Role,
    #[serde(rename = "type")]
    pub ty: String,
    /// A signature leaves it out for a buffer that may have any length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub len: Option<usize>,
    /// In a launch: its place among the run's buffers, or else a scalar's bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buffer: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Bytes>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Input,
    Output,
    Inout,
    Scalar,
}

#[derive(Serialize, Deserialize)]
pub struct Signature {
    pub workgroup: [u32; 3],
    pub params: Vec<Param>,
}

#[derive(Serialize, Deserialize)]
pub struct Ptx {
    pub text: String,
    pub entry: String,
    pub args: Vec<Argument>,
    #[serde(default)]
    pub cooperative: bool,
    #[serde(default)]
    pub shared_bytes: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Argument {
    /// The launch's parameter of this index: a pointer to its buffer, or its value.
    Param(usize),
    /// A pointer to these bytes, which the kernel only reads.
    Data(Bytes),
}

#[derive(Serialize, Deserialize)]
pub struct Read {
    pub buffer: usize,
    pub offset: usize,
    pub bytes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Bytes(pub Vec<u8>);

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        BASE64_STANDARD.encode(bytes.0)
    }
}
