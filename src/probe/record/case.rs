//! A recorded launch as a check: its pointers become buffers, and what it wrote becomes what is expected.

use super::types::{self, Parameter};
use crate::{
    base::Source,
    check::{Binding, Case, Code, Expectations, Foreign, Invocation, Kernel, LaunchOptions, Layout, Unit, UnitSource},
    data::{Descriptor, Tensor, Tolerance, Type, descriptor::TensorMap},
    device::POISON,
    finding::{Direction, Kind},
    frontend::symbols,
    ir::{Param, Role, Signature},
    ptx::emulator::tensor_map,
    script::Purpose,
    standin::Recorded,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    rc::Rc,
    sync::Arc,
};

pub(super) struct Replay {
    pub case: Case,
    pub purpose: Purpose,
}

/// A place in the launch's memory: the allocation's index, and an offset.
type Target = (usize, usize);

fn target(launch: &Recorded, word: &[u8]) -> Option<Target> {
    let address = u64::from_le_bytes(*word.first_chunk()?);
    let index = launch.memory.iter().rposition(|it| it.start <= address)?;
    Some((index, (address - launch.memory[index].start) as usize))
        .filter(|it| it.1 <= launch.memory[index].before.len())
}

/// Launches with the same one differ only in their data, and in where that lies.
pub(super) fn identity(launch: &Recorded, found: Option<Kind>) -> blake3::Hash {
    let word = |word: &[u8]| {
        target(launch, word).map(|(index, _)| launch.memory[index].before.len()).ok_or_else(|| word.to_vec())
    };
    let arguments = Vec::from_iter(launch.arguments.iter().flat_map(|bytes| bytes.chunks(8).map(word)));
    let shape = (launch.geometry, launch.shared_bytes, launch.is_cooperative);
    blake3::hash(format!("{:?}", (&launch.symbol, &launch.definition, shape, arguments, found)).as_bytes())
}

/// `ptx` is the file that the kernel is to be loaded from. Fails with the reason.
pub(super) fn replay(launch: &Recorded, ptx: Arc<Source>, has_finding: bool) -> Result<Replay, String> {
    if launch.has_images {
        return Err("it takes a texture or a surface".into());
    }
    let starts =
        launch.arguments.iter().flat_map(|bytes| bytes.chunks(8)).filter_map(|word| target(launch, word)).collect();
    let (params, structs, descriptors, bindings, names) = Default::default();
    let (expectations, at) = (Expectations::within(Tolerance::EXACT), ptx.at(1, 0));
    let mut builder =
        Builder { launch, has_finding, starts, at, params, structs, descriptors, bindings, names, expectations };
    launch.arguments.iter().zip(types::of(launch)).try_for_each(|(bytes, param)| builder.argument(bytes, param))?;
    let Builder { params, structs, descriptors, bindings, expectations, at, .. } = builder;

    let variables =
        launch.memory.iter().filter_map(|it| Some((it.variable.clone()?, it.before.bytes(0..it.before.len(), POISON))));
    let options = LaunchOptions {
        grid: Some(launch.geometry.grid),
        shared_bytes: launch.shared_bytes,
        cooperative: launch.is_cooperative,
        cluster: launch.is_explicit_cluster.then_some(launch.geometry.cluster),
        globals: variables.map(|(name, bytes)| Ok((name, tensor(None, bytes)?))).collect::<Result<_, String>>()?,
        ..LaunchOptions::default()
    };
    let name = Some(symbols::readable(&launch.symbol)).filter(|it| symbols::shortened(it) == *it);
    let name = name.unwrap_or_else(|| launch.symbol.clone());
    let layout = Rc::new(Layout::declared(&params, structs, descriptors));
    let signature = Signature { name: name.clone(), workgroup: launch.geometry.workgroup, params, at: at.clone() };
    let unit = Rc::new(Unit::new(UnitSource::Ptx(ptx), name, at.clone(), Default::default()));
    let kernel = Rc::new(Kernel::new(Code::Foreign(Foreign { unit, signature, layout })));
    let purpose = if expectations.expect.is_empty() { Purpose::Sanitize } else { Purpose::Check };
    let invocations = vec![Invocation { kernel, bindings, options, at: at.clone() }];
    Ok(Replay { case: Case { invocations, is_sequence: false, expectations, at }, purpose })
}

struct Builder<'a> {
    launch: &'a Recorded,
    has_finding: bool,
    /// Of all pointers. A buffer ends where the next begins.
    starts: BTreeSet<Target>,
    at: crate::base::Location,
    params: Vec<Param>,
    structs: Vec<Range<usize>>,
    descriptors: BTreeMap<usize, Descriptor>,
    bindings: BTreeMap<String, Binding>,
    /// The parameter that has each buffer.
    names: BTreeMap<Target, usize>,
    expectations: Expectations,
}

impl Builder<'_> {
    /// A struct is cut at its pointers, and each part is named after its offset.
    fn argument(&mut self, bytes: &[u8], Parameter { name, ty }: Parameter) -> Result<(), String> {
        let (first, mut done, mut offset) = (self.params.len(), 0, 0);
        while offset < bytes.len() {
            let Some(to) = target(self.launch, &bytes[offset..]) else {
                offset += 8;
                continue;
            };
            let map = bytes[offset..].get(..TensorMap::BYTES).filter(|_| offset % TensorMap::ALIGNMENT == 0);
            let descriptor = map
                .and_then(|it| tensor_map::decode(it).ok())
                .map_or(Descriptor::Address, |it| Descriptor::TensorMap(it.0.into()));
            if descriptor.bytes() == bytes.len() {
                return self.buffer(name, ty, to, descriptor);
            }
            self.value(format!("{name}_{done}"), None, &bytes[done..offset])?;
            done = offset + descriptor.bytes();
            self.buffer(format!("{name}_{offset}"), None, to, descriptor)?;
            offset = done;
        }
        if done == 0 {
            return self.value(name, ty.filter(|ty| ty.size() == bytes.len()), bytes);
        }
        self.value(format!("{name}_{done}"), None, &bytes[done..])?;
        self.structs.push(first..self.params.len());
        Ok(())
    }

    fn value(&mut self, name: String, ty: Option<Type>, bytes: &[u8]) -> Result<(), String> {
        if !bytes.is_empty() {
            let value = tensor(ty.or((bytes.len() == 8).then_some(Type::U64)), bytes.into())?;
            self.declare(name, Role::Scalar, (value.ty(), value.len()), Some(Binding::Data(value)));
        }
        Ok(())
    }

    fn buffer(
        &mut self,
        name: String,
        ty: Option<Type>,
        (index, start): Target,
        descriptor: Descriptor,
    ) -> Result<(), String> {
        let (launch, is_plain) = (self.launch, descriptor == Descriptor::Address);
        let ty = match &descriptor {
            Descriptor::TensorMap(map) => {
                Type::SCRIPTED.iter().copied().find(|&it| crate::data::descriptor::MapType::of(it) == map.element)
            }
            _ => ty,
        };
        self.descriptors.insert(self.params.len(), descriptor);
        if let Some(Param { name: first, role, ty, len, .. }) =
            self.names.get(&(index, start)).map(|&it| self.params[it].clone())
        {
            self.declare(name, role, (ty, len), Some(Binding::Alias(first)));
            return Ok(());
        }
        self.names.insert((index, start), self.params.len());
        let memory = &launch.memory[index];
        let next = self.starts.range((index, start + 1)..(index + 1, 0)).next();
        let end = next.map_or(memory.before.len(), |it| it.1);
        let touches = launch.touches.iter().filter(|it| it.buffer == index);
        let runs = touches
            .flat_map(|it| it.bytes.iter().map(|run| (it.direction, run)))
            .filter(|it| it.1.start < end && it.1.end > start);
        let (is_written, last) = runs
            .fold((false, start), |all, (direction, run)| (all.0 || direction == Direction::Write, all.1.max(run.end)));
        // Of an allocation that is mostly used for other things, only the part that the launch has reached is kept.
        let reached = start + (last - start).max(1).next_multiple_of(16);
        let bytes =
            start..if is_plain && !self.has_finding && reached - start < (end - start) / 2 { reached } else { end };

        let before = tensor(ty, memory.before.bytes(bytes.clone(), POISON))?;
        let is_new = memory.before.undefined_runs(bytes.clone()) == [bytes.clone()];
        let is_filled = memory.after[0].first_undefined(bytes.clone()).is_none();
        let (role, shape) = (if is_written { Role::Inout } else { Role::Input }, (before.ty(), before.len()));
        match is_new && (is_filled || self.has_finding && (is_written || last > start)) {
            true => self.declare(name.clone(), Role::Output, shape, None),
            false => self.declare(
                name.clone(),
                if self.has_finding { Role::Inout } else { role },
                shape,
                Some(Binding::Data(before)),
            ),
        }
        let mut results = memory.after.iter().map(|buffer| buffer.bytes(bytes.clone(), POISON));
        match results.next().filter(|_| is_written && !self.has_finding) {
            Some(first) if results.all(|other| other == first) => {
                self.expectations.expect.push((name, tensor(ty, first)?))
            }
            Some(_) => self.expectations.scratch.push(name),
            None => {}
        }
        Ok(())
    }

    fn declare(&mut self, name: String, role: Role, (ty, len): (Type, usize), binding: Option<Binding>) {
        self.bindings.extend(binding.map(|binding| (name.clone(), binding)));
        self.params.push(Param { name, role, ty, len, shape: None, at: self.at.clone() });
    }
}

/// Of the type `wanted` if the bytes fit that, and otherwise of words or of bytes.
fn tensor(wanted: Option<Type>, bytes: Vec<u8>) -> Result<Tensor, String> {
    let ty = wanted.into_iter().chain([Type::U32]).find(|ty| bytes.len().is_multiple_of(ty.size()));
    Tensor::from_bytes(ty.unwrap_or(Type::U8), bytes).map_err(|error| error.to_string())
}
