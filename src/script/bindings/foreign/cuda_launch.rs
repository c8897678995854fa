//! Checks a launch's values against the C++ types of the kernel's parameters, and lays them out.

use super::{
    Buffers, LaunchRequest,
    arguments::{Binder, Pointee},
    descriptors::{Described, Form},
    no_workgroup, shown_name,
};
use crate::{
    check::{Binding, Field, Given, Holder, Invocation, Unit},
    data::{Number, Scalar, Tensor, Type, descriptor::TensorMap},
    frontend::{Interface, Member, Shape},
    ptx::isa::Directive,
    script::{
        bindings::resident::ScriptHandle,
        call::{Call, Outcome, mistake},
        convert::{FromScript, describe},
        diagnose,
        recording::Lane,
    },
};
use rhai::{Array, Dynamic, Map};
use std::rc::Rc;

/// How many numbers and pointers a launch may give one by one. Each is a parameter of the signature.
const MAX_VALUES: usize = 1 << 16;
const MAX_DEPTH: usize = 64;

pub(super) fn infer(
    call: &Call,
    unit: &Rc<Unit>,
    workgroup: Option<[u32; 3]>,
    launch: &LaunchRequest,
    buffers: &Buffers,
) -> Outcome<Option<Invocation>> {
    let interface = unit.interface(&mut call.check_context())?;
    let mut walk = Walk { binder: Binder::new(call, launch, buffers), interface, pointers: Vec::new(), depth: 0 };
    walk.binder.require_known(&shown_name(unit), interface.params.iter().map(|param| param.name.as_str()))?;
    let mut given = Vec::new();
    for (index, param) in interface.params.iter().enumerate() {
        let place = Place { name: param.name.clone(), ty: param.ty, holder: Holder::Argument(index), offset: 0 };
        match launch.values.get(param.name.as_str()) {
            Some(value) => given.push((param.name.clone(), walk.value(place, &value.flatten_clone())?)),
            None if interface.is_empty(param.ty) => {}
            None => {
                let is_pointer = matches!(interface.get(param.ty).shape, Shape::Pointer { .. });
                match is_pointer.then(|| walk.binder.earlier(&param.name)).flatten() {
                    Some(pointee) => given.push((param.name.clone(), walk.add_pointer(place, pointee)?)),
                    None => return missing_argument(unit, interface, param),
                }
            }
        }
    }
    walk.binder.resolve_aliases()?;
    if walk.binder.is_deferred {
        return Ok(None);
    }
    walk.require_element_types()?;
    walk.binder.describe()?;
    let workgroup = match workgroup {
        Some(given) => Some(given),
        None => unit.entry_module(&mut call.check_context())?.extents(Directive::Reqntid),
    };
    let Some(workgroup) = workgroup else { return no_workgroup() };
    walk.binder.finish(unit.clone(), workgroup, given, None).map(Some)
}

fn missing_argument<T>(unit: &Unit, interface: &Interface, param: &Member) -> Outcome<T> {
    let all: Vec<String> = interface.params.iter().map(|param| interface.declaration(param)).collect();
    let (missing, kernel) = (interface.declaration(param), shown_name(unit));
    let message = format!("`{missing}` is given no value\n`{kernel}` takes: {}", all.join(", "));
    let what = match interface.get(param.ty).shape {
        Shape::Pointer { is_const: true, .. } => "a tensor, or `()` for a null pointer",
        Shape::Pointer { .. } => "`empty(TYPE, shape)`, a tensor, or `()` for a null pointer",
        _ if interface.is_tensor_map(param.ty) => "a `tensor_map(tensor, #{ box: […] })`",
        Shape::Struct(_) => "a map of its fields",
        _ => "a number",
    };
    mistake(message, format!("give `{}` {what}", param.name))
}

/// A parameter, or a part of one.
#[derive(Clone)]
struct Place {
    /// Such as `w.gain` or `rows[2]`.
    name: String,
    ty: usize,
    holder: Holder,
    offset: usize,
}

impl Place {
    fn part(&self, suffix: &str, ty: usize, offset: usize) -> Self {
        Self { name: format!("{}{suffix}", self.name), ty, holder: self.holder, offset: self.offset + offset }
    }
}

struct Walk<'a> {
    binder: Binder<'a>,
    interface: &'a Interface,
    /// Each with its index in the signature.
    pointers: Vec<(usize, Place)>,
    depth: usize,
}

impl Walk<'_> {
    fn declaration(&self, place: &Place) -> String {
        self.interface.declaration(&Member { name: place.name.clone(), ty: place.ty, offset: 0 })
    }

    fn reject<T>(&self, place: &Place, given: &Dynamic, fix: &str) -> Outcome<T> {
        let fix =
            if given.is::<ScriptHandle>() { "a resident buffer is for `r.dispatch(kernel, #{ … })`" } else { fix };
        mistake(format!("`{}` cannot take {}", self.declaration(place), describe(given)), fix)
    }

    fn value(&mut self, place: Place, given: &Dynamic) -> Outcome<Given> {
        if self.binder.params.len() > MAX_VALUES || self.depth > MAX_DEPTH {
            let message = format!("a launch may give {MAX_VALUES} values one by one, nested at most {MAX_DEPTH} deep");
            return mistake(message, "give the data as a tensor; `pack_struct` makes the bytes of a struct");
        }
        self.depth += 1;
        let ty = self.interface.get(place.ty);
        let outcome = match &ty.shape {
            Shape::Pointer { to, .. } => self.pointer(place, *to, given),
            _ if given.is::<Tensor>() => self.raw_bytes(place, given),
            _ if given.is::<Described>() => self.described(place, given),
            Shape::Number(_) | Shape::Char | Shape::Enum(_) => self.number(place, given),
            Shape::Struct(members) => self.structure(place, members, given),
            Shape::Array { of, len } => match Array::from_script(given) {
                Some(items) if items.len() <= *len => self.items(&place, *of, &items),
                _ => self.reject(&place, given, &format!("give it an array of at most {len} items")),
            },
            Shape::Opaque => self.reject(&place, given, "give it its bytes, as a tensor of U8"),
            Shape::Unsupported(what) => {
                let message = format!("`{}` is {what}, which a script cannot give by name", self.declaration(&place));
                mistake(
                    message,
                    "leave the field out, which makes it zero, or give the whole struct's bytes as a tensor of U8",
                )
            }
        };
        self.depth -= 1;
        outcome
    }

    fn add_value(&mut self, place: Place, value: Tensor) -> Outcome<Given> {
        let field = Field::new(place.holder, place.offset);
        Ok(Given::Param(self.binder.add_value(&place.name, value, field)))
    }

    fn described(&mut self, place: Place, given: &Dynamic) -> Outcome<Given> {
        let (described, ty) = (given.clone().cast::<Described>(), self.interface.get(place.ty));
        let (fits, fix) = match described.form {
            Form::PointerInto(_) => (false, "`pointer_into` is for a pointer"),
            Form::TensorMap => {
                (ty.size == TensorMap::BYTES, "a `tensor_map` is for a `CUtensorMap`, or a pointer to one")
            }
            _ => (
                self.interface.number(place.ty) == Some(Type::U64),
                "it is for a `cudaTextureObject_t` or a `cudaSurfaceObject_t`",
            ),
        };
        if !fits {
            return self.reject(&place, given, fix);
        }
        self.binder.add_described(&place.name, described, (place.holder, place.offset)).map(Given::Param)
    }

    /// A tensor that is all of a value's bytes.
    fn raw_bytes(&mut self, place: Place, given: &Dynamic) -> Outcome<Given> {
        let (tensor, ty) = (given.clone().cast::<Tensor>(), self.interface.get(place.ty));
        let fits = self.interface.element_types(place.ty).is_none_or(|types| types.contains(&tensor.ty()));
        if !fits || tensor.bytes().len() != ty.size {
            let instead = match ty.size {
                TensorMap::BYTES => "a `tensor_map` if it is a `CUtensorMap`, else a plain value",
                _ if self.interface.number(place.ty) == Some(Type::U64) => "a plain value, a `texture` or a `surface`",
                _ => "a plain value",
            };
            let fix = format!("give it {instead}, or a tensor of its type and its {} bytes", ty.size);
            return self.reject(&place, given, &fix);
        }
        self.add_value(place, tensor)
    }

    fn number(&mut self, place: Place, given: &Dynamic) -> Outcome<Given> {
        let (shape, call) = (&self.interface.get(place.ty).shape, self.binder.call);
        let Some(ty) = self.interface.number(place.ty) else {
            return self.reject(&place, given, "give it its bytes");
        };
        let typed = given.read_lock::<Lane>().map(|lane| lane.operand.ty());
        let scalar = match (shape, Number::from_script(given)) {
            (Shape::Enum(names), None) if given.is_string() => {
                let name = given.to_string();
                let Some(&(_, number)) = names.iter().find(|(known, _)| *known == name) else {
                    return self.reject(&place, given, &diagnose::choices(&name, names.iter().map(|it| it.0.as_str())));
                };
                Scalar::from_bits(ty, number as u64)
            }
            (Shape::Number(Type::Bool), Some(Number::Bool(truth))) => Scalar::from_bits(ty, truth.into()),
            (Shape::Number(Type::Bool), Some(Number::Int(bit @ (0 | 1)))) => Scalar::from_bits(ty, bit as u64),
            (Shape::Number(Type::Bool), _) => return self.reject(&place, given, "give it true or false"),
            (_, None) => return self.reject(&place, given, "give it a plain number"),
            (Shape::Number(_), _) if typed.is_some_and(|typed| typed != ty) => {
                return self.reject(&place, given, "give it a plain number");
            }
            // The debug information does not say whether these two are signed.
            (Shape::Char | Shape::Enum(_), Some(Number::Int(int @ 0..))) if int <= ty.mask().into() => {
                Scalar::from_bits(ty, int as u64)
            }
            _ => self.naming_parameter(&place, call.scalar(ty, given))?,
        };
        self.add_value(place, Tensor::from_bits(ty, &[scalar.bits])?)
    }

    /// Says in an error which parameter it is about.
    fn naming_parameter<T>(&self, place: &Place, outcome: Outcome<T>) -> Outcome<T> {
        let reword = |why: &str| format!("for `{}`, {why}", self.declaration(place));
        outcome.map_err(|stop| stop.map_failure(|failure| failure.reworded(reword)))
    }

    fn structure(&mut self, place: Place, members: &[Member], given: &Dynamic) -> Outcome<Given> {
        let entries: Vec<(String, Dynamic)> = match (Map::from_script(given), Array::from_script(given), members) {
            (Some(map), ..) => map.into_iter().map(|(name, value)| (name.into(), value.flatten())).collect(),
            // A wrapper of one value, such as `std::array`, takes what that value takes.
            (None, items, [only])
                if items.is_none() || !matches!(self.interface.get(only.ty).shape, Shape::Number(_)) =>
            {
                vec![(only.name.clone(), given.clone())]
            }
            (None, Some(items), _) if items.len() <= members.len() => {
                members.iter().map(|it| it.name.clone()).zip(items).collect()
            }
            _ => return self.reject(&place, given, "give it a map of its fields"),
        };
        if let Some((name, _)) = entries.iter().find(|(name, _)| members.iter().all(|member| member.name != *name)) {
            let fix = diagnose::choices(name, members.iter().map(|member| member.name.as_str()));
            return mistake(format!("`{}` has no field `{name}`", self.declaration(&place)), fix);
        }
        let (mut fields, mut end) = (Vec::<(String, Given)>::new(), 0);
        for member in members {
            let Some((name, value)) = entries.iter().find(|(name, _)| *name == member.name) else { continue };
            if let Some((other, _)) = fields.last().filter(|_| member.offset < end) {
                let message = format!("`{other}` and `{name}` share their bytes in `{}`", self.declaration(&place));
                return mistake(message, "give one member of a union");
            }
            end =
                member.offset + if self.interface.is_empty(member.ty) { 0 } else { self.interface.get(member.ty).size };
            fields.push((name.clone(), self.value(place.part(&format!(".{name}"), member.ty, member.offset), value)?));
        }
        Ok(Given::Fields(fields))
    }

    fn items(&mut self, place: &Place, of: usize, items: &[Dynamic]) -> Outcome<Given> {
        let size = self.interface.get(of).size;
        let item = |(index, item)| self.value(place.part(&format!("[{index}]"), of, index * size), item);
        items.iter().enumerate().map(item).collect::<Outcome<_>>().map(Given::Items)
    }

    fn pointer(&mut self, place: Place, to: usize, given: &Dynamic) -> Outcome<Given> {
        if let Some(pointee) = self.binder.pointee(&place.name, given)? {
            return self.add_pointer(place, pointee);
        }
        if let Some(inner) = Described::from_script(given).filter(|it| matches!(it.form, Form::PointerInto(_))) {
            let Given::Param(index) = self.pointer(place.clone(), to, &inner.buffer)? else {
                return self.reject(&place, given, "give `pointer_into` a tensor, an `empty` or an `alias`");
            };
            if self.binder.described.insert(index, inner).is_some() {
                return self.reject(&place, given, "add the two indices, and call `pointer_into` once");
            }
            return Ok(Given::Param(index));
        }
        let is_item = given.is_map() || given.is::<Described>();
        let items = Array::from_script(given).or_else(|| is_item.then(|| vec![given.clone()]));
        let are_numbers = |items: &Array| items.iter().all(|item| Number::from_script(item).is_some());
        let target = self.interface.get(to);
        let (items, natural) = match (items, self.interface.element_types(to)) {
            (Some(items), _) if matches!(target.shape, Shape::Number(Type::Bool)) => (items, Type::Bool),
            (Some(items), Some(types)) if are_numbers(&items) && !matches!(target.shape, Shape::Pointer { .. }) => {
                (items, types[0])
            }
            (Some(items), _)
                if matches!(target.shape, Shape::Pointer { .. } | Shape::Struct(_) | Shape::Array { .. })
                    || items.iter().all(Dynamic::is::<Described>) =>
            {
                let table = Pointee { binding: Binding::Table, len: items.len() * target.size, ..Pointee::NULL };
                let holder = Holder::Table(self.binder.params.len());
                self.binder.add_pointer(&place.name, table, self.is_const(&place), (place.holder, place.offset))?;
                return self.items(&Place { holder, offset: 0, ..place }, to, &items);
            }
            _ => {
                return self.reject(
                    &place,
                    given,
                    "give it a tensor, `empty(TYPE, shape)`, or `()` for a null pointer",
                );
            }
        };
        let tensor = self.naming_parameter(&place, self.binder.call.tensor(natural, &items))?;
        self.add_pointer(place, Pointee::of(tensor)?)
    }

    fn is_const(&self, place: &Place) -> bool {
        matches!(self.interface.get(place.ty).shape, Shape::Pointer { is_const: true, .. })
    }

    fn add_pointer(&mut self, place: Place, pointee: Pointee) -> Outcome<Given> {
        let index =
            self.binder.add_pointer(&place.name, pointee, self.is_const(&place), (place.holder, place.offset))?;
        self.pointers.push((index, place));
        Ok(Given::Param(index))
    }

    fn require_element_types(&self) -> Outcome<()> {
        for (index, place) in &self.pointers {
            let Shape::Pointer { to, .. } = self.interface.get(place.ty).shape else { continue };
            let (given, is_null) =
                (self.binder.params[*index].ty, matches!(self.binder.bindings.get(&place.name), Some(Binding::Null)));
            if let Some(types) = self.interface.element_types(to).filter(|types| !is_null && !types.contains(&given)) {
                let wanted = types[0].constant_name();
                return mistake(
                    format!("`{}` is given a buffer of {given}", self.declaration(place)),
                    format!(
                        "give it {wanted}: `t.cast({wanted})` converts a tensor, and `t.view({wanted})` reinterprets it"
                    ),
                );
            }
        }
        Ok(())
    }
}
