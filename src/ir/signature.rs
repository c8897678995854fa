//! What a kernel takes, whatever language it is written in.

use crate::{
    base::Location,
    data::{Extents, Type},
};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Input,
    /// Starts undefined, and must be written in full.
    Output,
    Inout,
    #[strum(to_string = "param")]
    Scalar,
}

impl Role {
    pub fn is_writable(self) -> bool {
        matches!(self, Self::Output | Self::Inout)
    }
}

#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub role: Role,
    pub ty: Type,
    /// Elements: of a buffer, or of a value that is passed whole, such as a struct.
    pub len: usize,
    /// If the script gave it more than one axis.
    pub shape: Option<Extents>,
    pub at: Location,
}

impl Param {
    /// For a `constant`, which takes no memory. It is more than any GPU has, and within the emulator's addresses for a buffer.
    pub const MAX_INPUT_BYTES: usize = 256 << 30;

    pub fn bytes(&self) -> usize {
        self.len * self.ty.size()
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({:?}, {}", self.role, self.name, self.ty.constant_name())?;
        if self.role != Role::Scalar || self.len != 1 {
            write!(f, ", {}", self.len)?;
        }
        write!(f, ")")
    }
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub name: String,
    pub workgroup: [u32; 3],
    pub params: Vec<Param>,
    pub at: Location,
}

impl Signature {
    /// Enough workgroups for one thread to each element of the longest writable buffer.
    pub fn covering_grid(&self) -> [u32; 3] {
        let longest = self.params.iter().filter(|param| param.role.is_writable()).map(|param| param.len).max();
        [longest.unwrap_or(1).div_ceil(self.threads()).max(1) as u32, 1, 1]
    }

    /// Threads in a workgroup.
    pub fn threads(&self) -> usize {
        self.workgroup.iter().map(|&extent| extent as usize).product()
    }
}
