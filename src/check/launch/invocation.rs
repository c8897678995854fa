//! One launch as the script describes it.

use crate::{
    base::Location,
    check::{Checked, Code, Failure, Kernel},
    data::{Scalar, Tensor},
    ir::Editor,
};
use std::{collections::BTreeMap, rc::Rc};

#[derive(Clone, Copy, PartialEq)]
pub struct Constant {
    pub value: Scalar,
    pub len: usize,
}

impl Constant {
    pub fn element(&self) -> Vec<u8> {
        self.value.bits.to_le_bytes()[..self.value.ty.size()].to_vec()
    }
}

#[derive(Clone)]
pub enum Binding {
    /// A buffer's first contents, or a scalar's value.
    Data(Tensor),
    /// A new buffer that starts undefined.
    Empty,
    /// A new buffer that takes no memory, as it holds one value everywhere.
    Constant(Constant),
    /// The buffer of this name in a sequence.
    Named(String),
    /// The same buffer as the launch's parameter of this name.
    Alias(String),
    Null,
    /// An array of pointers or of structs, whose contents are further parameters.
    Table,
}

#[derive(Clone, Default)]
pub struct LaunchOptions {
    pub grid: Option<[u32; 3]>,
    /// The script has left the grid to us.
    pub has_default_grid: bool,
    pub shared_bytes: usize,
    pub cooperative: bool,
    /// In workgroups.
    pub cluster: Option<[u32; 3]>,
    /// It may start before the step before it has ended.
    pub dependent: bool,
    /// Contents for `__constant__` and `__device__` variables.
    pub globals: Vec<(String, Tensor)>,
}

#[derive(Clone)]
pub struct Invocation {
    pub kernel: Rc<Kernel>,
    pub bindings: BTreeMap<String, Binding>,
    pub options: LaunchOptions,
    pub at: Location,
}

impl Invocation {
    pub fn grid(&self) -> [u32; 3] {
        self.options.grid.unwrap_or_else(|| self.kernel.signature().covering_grid())
    }

    /// For a launch that has none before it in a sequence.
    pub fn require_independent(&self) -> Checked<()> {
        let fix = "put it in a `sequence`, after the launch that it depends on";
        let failure = || Failure::mistake("a `dependent` launch has no step before it", fix).at(&self.at);
        if self.options.dependent { Err(failure()) } else { Ok(()) }
    }

    /// The same launch of an edited program, whose added buffers start as zeros. Their names start with `log`.
    pub fn with_log(&self, edited: Editor, log: &str) -> Checked<Self> {
        let (program, mut launch) = (edited.finish()?, self.clone());
        for param in program.signature.params.iter().filter(|param| param.name.starts_with(log)) {
            launch.bindings.insert(param.name.clone(), Binding::Data(Tensor::tabulate(param.ty, param.len, |_| 0)?));
        }
        (launch.kernel, launch.options.grid) = (Rc::new(Kernel::new(Code::Scripted(program))), Some(self.grid()));
        Ok(launch)
    }
}
