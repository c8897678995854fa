//! A program's code: its PTX, its variables as allocations, and its kernels.

use super::{Class, Gpu, Handle, launch::Repeatable};
use crate::{
    base::{Location, Source},
    frontend::{SourceMap, symbols},
    ptx::{
        self, Instruction,
        emulator::{self, Linkage},
        isa::{Directive, Effect, Modifier, Opcode, StateSpace},
    },
    sanitize::Buffer,
    standin::error::{Error, Result, Status},
};
use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, VecDeque},
    rc::Rc,
    sync::Arc,
};

/// What a kernel may have of dynamic and static shared memory together, unless it asks for more.
const DEFAULT_SHARED_BYTES: usize = 48 << 10;

/// One text of PTX. A program that was linked on the device has one for each of its files.
pub struct Unit {
    pub ptx: ptx::Module,
    linkage: Linkage,
    /// Some kernel of it can overlap the launch before it, so any of them may be such a launch.
    pub(super) has_dependents: bool,
    /// It was compiled with the lines of its source.
    pub(super) has_lines: bool,
}

pub struct Module {
    pub handle: Handle,
    units: Vec<Rc<Unit>>,
    /// The address of each, by its name in the PTX.
    pub variables: HashMap<String, u64>,
    functions: RefCell<HashMap<String, Rc<Function>>>,
}

pub struct Function {
    pub unit: Rc<Unit>,
    index: usize,
    /// As C++ names it.
    pub name: String,
    pub kernel: emulator::Kernel,
    /// It has `griddepcontrol.wait`.
    pub(super) waits_for_earlier: bool,
    pub(super) needs_grid_barrier: bool,
    /// It has volatile accesses or atomics of the system's scope, by which it may signal to the host while it runs.
    pub(super) signals_host: bool,
    /// It has reached an allocation that none of its arguments points to.
    pub(super) follows_pointers: Cell<bool>,
    pub(super) repeatable: RefCell<VecDeque<Repeatable>>,
    pub max_dynamic_shared_bytes: Cell<usize>,
    pub allows_large_clusters: Cell<bool>,
    pub carveout: Cell<i32>,
}

impl Function {
    fn entry(&self) -> &ptx::Function {
        &self.unit.ptx.functions[self.index]
    }

    pub fn symbol(&self) -> &str {
        &self.entry().name
    }

    pub fn extents(&self, directive: Directive) -> Option<[u32; 3]> {
        self.entry().extents(directive)
    }

    /// The offset and the size of each, as the driver lays them out.
    pub fn params(&self) -> Vec<(usize, usize)> {
        let place = |end: &mut usize, param: &ptx::Variable| {
            let start = end.next_multiple_of(param.align.map_or(param.ty.size(), |it| it as usize).max(1));
            *end = start + param.bytes() as usize;
            Some((start, param.bytes() as usize))
        };
        self.entry().params.iter().map(|&id| &self.unit.ptx[id]).scan(0, place).collect()
    }

    /// Its first line in a source file.
    pub(super) fn definition(&self) -> Option<Location> {
        self.entry().body.as_ref()?.instructions.first()?.origin.clone()
    }

    pub(super) fn place(&self) -> Location {
        self.definition().unwrap_or_else(|| self.unit.ptx.source.at(self.entry().line, 0))
    }
}

impl Module {
    /// `None` if it has no kernel of that symbol. Each is decoded when it is first asked for.
    pub fn function(&self, symbol: &str) -> Result<Option<Rc<Function>>> {
        if let Some(known) = self.functions.borrow().get(symbol) {
            return Ok(Some(known.clone()));
        }
        let is_wanted = |it: &ptx::Function| it.is_entry && it.body.is_some() && it.name == symbol;
        let found = self.units.iter().find_map(|unit| Some((unit, unit.ptx.functions.iter().position(is_wanted)?)));
        let Some((unit, index)) = found else { return Ok(None) };
        let kernel = emulator::Kernel::linked(&unit.ptx, index, &unit.linkage)
            .map_err(|finding| Error::found(Status::NotSupported, finding))?;
        let has = |is_such: fn(&Instruction) -> bool| {
            kernel
                .functions()
                .flat_map(|it| &unit.ptx.functions[it].body)
                .flat_map(|body| &body.instructions)
                .any(is_such)
        };
        let function = Rc::new(Function {
            unit: unit.clone(),
            index,
            name: symbols::shortened(&symbols::readable(symbol)),
            waits_for_earlier: has(|it| it.opcode == Opcode::Griddepcontrol && it.has(Modifier::Wait)),
            needs_grid_barrier: has(Instruction::finds_grid_barrier),
            signals_host: has(|it| it.effect != Effect::Fence && (it.has(Modifier::Volatile) || it.has(Modifier::Sys))),
            follows_pointers: false.into(),
            repeatable: RefCell::default(),
            max_dynamic_shared_bytes: DEFAULT_SHARED_BYTES.saturating_sub(kernel.static_shared_bytes()).into(),
            allows_large_clusters: false.into(),
            carveout: (-1).into(),
            kernel,
        });
        self.functions.borrow_mut().insert(symbol.into(), function.clone());
        Ok(Some(function))
    }
}

impl Gpu<'_> {
    /// `managed` names the variables that the host reaches too.
    pub fn load_module(&mut self, texts: &[Arc<Source>], managed: &[&str]) -> Result<Module> {
        let (handle, mut variables) = (self.new_handle(), HashMap::new());
        let mut units = texts.iter().map(read).collect::<Result<Vec<_>>>()?;
        for unit in &mut units {
            unit.linkage.first_function = self.functions;
            self.functions += unit.ptx.functions.len();
            for (index, variable) in globals(&unit.ptx).filter(|(_, it)| !it.is_extern) {
                // Each file that uses a template's variable defines it. Only a compiler's own names can clash otherwise.
                let start = match variables.get(&variable.name).filter(|_| variable.name.starts_with("_Z")) {
                    Some(&start) => start,
                    None => {
                        let is_managed = managed.contains(&variable.name.as_str());
                        let class = if is_managed { Class::ManagedVariable } else { Class::Variable };
                        let made = self.allocate(class, variable.bytes() as usize)?;
                        (made.name, made.owner) = (emulator::label(&variable.name), handle);
                        made.is_writable = variable.space == StateSpace::Global;
                        made.start
                    }
                };
                unit.linkage.variables.insert(index, start);
                variables.insert(variable.name.clone(), start);
            }
        }
        for Unit { ptx, linkage, .. } in &mut units {
            let declared = globals(ptx).filter(|(_, it)| it.is_extern);
            linkage.variables.extend(declared.filter_map(|(index, it)| Some((index, *variables.get(&it.name)?))));
            for (index, variable) in globals(ptx).filter(|(_, it)| !it.is_extern) {
                let unknown = || Error::lacking(format!("something that the initializer of `{}` names", variable.name));
                let (mut bytes, start) =
                    (linkage.initial_bytes(variable).ok_or_else(unknown)?, linkage.variables[&index]);
                let allocation = self.memory.at(start);
                bytes.resize(allocation.len, 0);
                *allocation.change() = Buffer::defined(allocation.initial.insert(bytes.into()).clone());
                if allocation.is_on_host() {
                    self.publish(start, std::slice::from_ref(&(0..variable.bytes() as usize)))?;
                }
            }
        }
        Ok(Module { handle, units: units.into_iter().map(Rc::new).collect(), variables, functions: RefCell::default() })
    }
}

fn globals(module: &ptx::Module) -> impl Iterator<Item = (usize, &ptx::Variable)> {
    module.variables.iter().enumerate().filter(|(_, it)| [StateSpace::Global, StateSpace::Const].contains(&it.space))
}

fn read(text: &Arc<Source>) -> Result<Unit> {
    let syntax = ptx::parse(text).map_err(|finding| Error::found(Status::InvalidPtx, finding))?;
    let [own, any] = [SourceMap::of_program, SourceMap::with_libraries].map(|map| map(&syntax));
    let ptx = ptx::validate_part(&syntax, &|_, origins| own.place(origins).or_else(|| any.place(origins)))
        .map_err(|findings| Error::Found(Status::InvalidPtx, findings))?;
    let has_dependents = ptx.instructions().any(|it| it.opcode == Opcode::Griddepcontrol);
    Ok(Unit { ptx, linkage: Linkage::default(), has_dependents, has_lines: !any.is_empty() })
}
