//! `triton` and `autotune_configs`, and the launch of a Triton kernel.

use super::{
    Buffers, Empty, LaunchRequest, Undeclared,
    arguments::{Binder, Pointee},
    descriptors::{Described, Form},
};
use crate::{
    base::Location,
    check::{Binding, Field, Given, Holder, Invocation, Unit, UnitSource},
    data::{Descriptor, Number, Scalar, Tensor, Type},
    finding::{Finding, Kind},
    frontend::triton::{Description, Options, Parameter, Specialization, TritonKernel, Value},
    ir::{Role, Signature},
    ptx::isa::Directive,
    script::{
        call::{Api, Call, Outcome, mistake, value},
        convert::{FromScript, describe, from_script},
        diagnose,
    },
};
use rhai::{Array, Dynamic, INT, Map};
use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

/// `name` only labels a configuration on a matrix's axis.
const OPTIONS: [&str; 7] = ["constants", "num_warps", "num_stages", "num_ctas", "maxnreg", "arch", "name"];
const SCRATCH: &str = "Triton's scratch";
/// Launches in a loop tend to repeat their arguments.
const SPECIALIZATIONS_KEPT: usize = 16;

type Values = BTreeMap<String, Value>;
type Specialized = (Values, Rc<Specialization>, Rc<Unit>);

pub(in crate::script) struct Triton {
    kernel: TritonKernel,
    at: Location,
    description: OnceCell<Description>,
    specialized: RefCell<Vec<Specialized>>,
}

from_script! {
    Value, "a number, a bool, a string, a type, `()` or an array of those", |given| to_python(given, 0);
}

fn to_python(given: &Dynamic, depth: usize) -> Option<Value> {
    Some(match Number::from_script(given) {
        Some(Number::Bool(truth)) => Value::Bool(truth),
        Some(Number::Int(int)) => int.try_into().map_or(Value::Unsigned(int as u64), Value::Int),
        Some(Number::Float(float)) => Value::float(float),
        None if given.is_unit() => Value::None,
        None if given.is_string() => Value::Text(given.to_string()),
        None => match Array::from_script(given).filter(|_| depth < 8) {
            Some(items) => Value::Tuple(items.iter().map(|item| to_python(item, depth + 1)).collect::<Option<_>>()?),
            None => Value::dtype(Type::from_script(given)?),
        },
    })
}

fn from_python(given: &Value) -> Outcome {
    Ok(match (given, given.as_float(), given.as_type()) {
        (Value::None, ..) => Dynamic::UNIT,
        (Value::Bool(truth), ..) => (*truth).into(),
        (Value::Int(int), ..) => (*int).into(),
        (Value::Text(text), ..) => text.into(),
        (Value::Tuple(items), ..) => items.iter().map(from_python).collect::<Outcome<Array>>()?.into(),
        (_, Some(float), _) => float.into(),
        (.., Some(ty)) => Dynamic::from(ty),
        _ => return mistake(format!("a script has no value for {given:?}"), "give the options by hand"),
    })
}

pub(super) fn bind(api: &mut Api) {
    api.about(
        "A `@triton.jit` function from a .py file, which is imported, so this needs `--allow-exec`. Its workgroup, shared \
         bytes and scratch are set for you. Options: `constants` (its `tl.constexpr` parameters, by name), `num_warps`, \
         `num_stages`, `num_ctas`, `maxnreg`, and `arch` (such as \"sm_80\").",
    );
    api.function("triton(path, name, options?) -> Kernel", |call| {
        let (description, specialized) = Default::default();
        value(Undeclared::Triton(Rc::new(Triton { kernel: kernel(call)?, at: call.at(), description, specialized })))
    });
    api.about(
        "Each configuration of the function's `@triton.autotune`, as options for `triton`. The array serves as a matrix's \
         axis. It needs `--allow-exec`.",
    );
    api.function("autotune_configs(path, name) -> Array", |call| {
        let kernel = kernel(call)?;
        let all = call.compiling(|it| kernel.configurations(it))?;
        if all.is_empty() {
            let fix = "give its `constants` to `triton` yourself";
            return mistake(format!("`{}` has no `@triton.autotune`", kernel.name), fix);
        }
        let mut names = Vec::new();
        all.iter().map(|options| configuration(options, &mut names)).collect()
    });
}

/// `names` are those of the configurations before it.
fn configuration(options: &Options, names: &mut Vec<String>) -> Outcome {
    let constants = options.constants.iter().map(|(name, given)| Ok((name.into(), from_python(given)?)));
    let constants = constants.collect::<Outcome<Map>>()?;
    let mut map: Map = options.numbers().map(|(name, number)| (name.into(), INT::from(number).into())).collect();
    let shown = map.iter().filter(|(name, number)| name.as_str() != "num_ctas" || number.as_int() != Ok(1));
    let words = constants.iter().chain(shown).map(|(name, given)| match Type::from_script(given) {
        Some(ty) => format!("{name}={}", ty.constant_name()),
        None => format!("{name}={given}"),
    });
    let name = Vec::from_iter(words).join(" ");
    let same_name = names.iter().filter(|known| **known == name).count();
    map.insert("name".into(), if same_name == 0 { name.clone() } else { format!("{name} #{}", same_name + 1) }.into());
    map.insert("constants".into(), constants.into());
    names.push(name);
    Ok(map.into())
}

fn kernel(call: &Call) -> Outcome<TritonKernel> {
    let source = call.python_file()?;
    let given = call.options(2, &OPTIONS)?;
    let options = Options {
        constants: given.entries("constants")?.into_iter().collect(),
        num_warps: given.get("num_warps")?,
        num_stages: given.get("num_stages")?,
        num_ctas: given.get("num_ctas")?,
        maxnreg: given.get("maxnreg")?,
    };
    Ok(TritonKernel { source, name: call.arg(1)?, options, architecture: given.get("arch")? })
}

impl Triton {
    fn description(&self, call: &Call) -> Outcome<&Description> {
        if let Some(known) = self.description.get() {
            return Ok(known);
        }
        let described = call.compiling(|it| self.kernel.describe(it));
        let description = described.map_err(|failure| failure.at(&self.at))?;
        let names = || description.params.iter().map(|param| param.name.as_str());
        if let Some(name) = self.kernel.options.constants.keys().find(|name| names().all(|known| known != *name)) {
            return Err(diagnose::no_such_parameter(&self.kernel.name, name, names()).at(&self.at).into());
        }
        Ok(self.description.get_or_init(|| description))
    }

    pub(super) fn infer(&self, call: &Call, launch: &LaunchRequest, buffers: &Buffers) -> Outcome<Option<Invocation>> {
        let (params, mut binder) = (&self.description(call)?.params, Binder::new(call, launch, buffers));
        binder.require_known(&self.kernel.name, params.iter().map(|param| param.name.as_str()))?;
        let (mut kernel, mut values, mut given) = (self.kernel.clone(), Values::new(), Vec::new());
        for param @ Parameter { name, .. } in params {
            let value = launch.values.get(name.as_str()).map(Dynamic::flatten_clone);
            let pointee = match &value {
                Some(_) if kernel.options.constants.contains_key(name) => {
                    let fix = "leave one of them out";
                    return mistake(format!("`{name}` is given both in `constants` and to `launch`"), fix);
                }
                Some(_) if param.is_constexpr => None,
                Some(value) if Described::from_script(value).is_some_and(|it| it.form == Form::TensorMap) => {
                    let index = binder.add_described(name, value.clone().cast(), (Holder::Code, 0))?;
                    given.push((name.clone(), Given::Param(index)));
                    continue;
                }
                Some(value) => binder.pointee(name, value)?,
                None if param.is_optional || kernel.options.constants.contains_key(name) => continue,
                None if param.is_constexpr => return self.missing_argument(param),
                None => Some(binder.earlier(name).map_or_else(|| self.missing_argument(param), Ok)?),
            };
            match (pointee, value) {
                (Some(pointee), _) => {
                    let index = binder.add_pointer(name, pointee, param.is_const, (Holder::Code, 0))?;
                    given.push((name.clone(), Given::Param(index)));
                }
                (None, Some(value)) if param.is_constexpr => {
                    kernel.options.constants.insert(name.clone(), call.convert(&value, || format!("`{name}`"))?);
                }
                (None, Some(value)) if Number::from_script(&value).is_some() => {
                    _ = values.insert(name.clone(), call.convert(&value, String::new)?)
                }
                (None, value) => {
                    let message = format!("`{name}` cannot take {}", describe(&value.unwrap_or_default()));
                    return mistake(message, "give it a number, a tensor, `empty(TYPE, shape)`, or `()` for None");
                }
            }
        }
        binder.resolve_aliases()?;
        if binder.is_deferred {
            return Ok(None);
        }
        let numbers = values.clone();
        values.extend(binder.params.iter().map(|param| {
            let value = match binder.bindings.get(&param.name) {
                Some(Binding::Null) => Value::None,
                _ => Value::tensor(if is_of_bools(launch, &param.name) { Type::Bool } else { param.ty }, param.len),
            };
            (param.name.clone(), value)
        }));
        for (&index, described) in &binder.described {
            let param = &binder.params[index];
            binder.fields[index].descriptor = described.unchecked(call, param)?;
            if let Descriptor::TensorMap(map) = &binder.fields[index].descriptor {
                values.insert(param.name.clone(), Value::descriptor(param.ty, map));
            }
        }
        let (specialization, unit) = self.specialize(call, kernel, values)?;
        fit_tensor_maps(&mut binder, &specialization)?;

        let first_number = binder.params.len();
        place_arguments(&mut binder, &specialization, &numbers)?;
        let given_numbers =
            (first_number..binder.params.len()).filter(|&index| numbers.contains_key(&binder.params[index].name));
        given.extend(given_numbers.map(|index| (binder.params[index].name.clone(), Given::Param(index))));
        finish(binder, &specialization, unit, launch, given).map(Some)
    }

    fn missing_argument<T>(&self, Parameter { name, is_constexpr, is_tuned, .. }: &Parameter) -> Outcome<T> {
        let fix = match (is_tuned, is_constexpr) {
            (true, _) => "it is tuned, so make `autotune_configs(path, name)` an axis of a matrix, and give each item to `triton`".into(),
            (_, true) => format!("give `triton` the option `constants: #{{ {name}: … }}`"),
            _ => format!("give `{name}` a number, a tensor, `empty(TYPE, shape)`, or `()` for None"),
        };
        mistake(format!("`{name}` of `{}` is given no value", self.kernel.name), fix)
    }

    fn specialize(
        &self,
        call: &Call,
        kernel: TritonKernel,
        mut values: Values,
    ) -> Outcome<(Rc<Specialization>, Rc<Unit>)> {
        values.extend(kernel.options.constants.clone());
        if let Some((_, specialization, unit)) = self.specialized.borrow().iter().find(|(known, ..)| *known == values) {
            return Ok((specialization.clone(), unit.clone()));
        }
        let specialization = Rc::new(call.compiling(|it| kernel.specialize(&values, it))?);
        let dependencies = &call.host.files.dependencies;
        let (name, compiled) = (kernel.name.clone(), kernel.compiled(&specialization));
        let unit = Rc::new(Unit::new(
            UnitSource::Triton(kernel, compiled, values.clone()),
            name,
            self.at.clone(),
            dependencies.clone(),
        ));
        let mut kept = self.specialized.borrow_mut();
        kept.insert(0, (values, specialization.clone(), unit.clone()));
        kept.truncate(SPECIALIZATIONS_KEPT);
        Ok((specialization, unit))
    }
}

/// Their buffer holds bytes, but Triton must be told that they are bools.
fn is_of_bools(launch: &LaunchRequest, name: &str) -> bool {
    let ty = |given| Tensor::from_script(given).map(|it| it.ty()).or_else(|| Empty::from_script(given).map(|it| it.ty));
    let of_constant = |given| crate::check::Constant::from_script(given).map(|it| it.value.ty);
    launch.values.get(name).and_then(|given| ty(given).or(of_constant(given))) == Some(Type::Bool)
}

/// A script's box is Triton's block. Triton decides how to copy a block, and for a GPU without TMA it takes a pointer.
fn fit_tensor_maps(binder: &mut Binder, specialization: &Specialization) -> Outcome<()> {
    for (&index, described) in &binder.described {
        let (param, field) = (&binder.params[index], &mut binder.fields[index]);
        let copy = specialization.arguments.iter().find(|it| it.name == param.name).and_then(|it| it.copy.as_ref());
        let block = std::mem::take(&mut field.descriptor);
        if let (Descriptor::TensorMap(mut map), Some(copy)) = (block.clone(), copy) {
            map.swizzle = copy.swizzle;
            map.axes.iter_mut().zip(copy.extents.iter().rev()).for_each(|(axis, &extent)| axis.box_extent = extent);
            field.descriptor = described.require_valid(Descriptor::TensorMap(map), param)?;
        }
        field.given_as = Some(block);
    }
    Ok(())
}

/// Says where each pointer goes, and adds the numbers. One that Triton has compiled in is still a parameter of the
/// signature, so that an oracle can take it.
fn place_arguments(binder: &mut Binder, specialization: &Specialization, numbers: &Values) -> Outcome<()> {
    let passed = specialization.arguments.iter().enumerate();
    let passed = passed.map(|(index, it)| (&it.name, Some(it.kind.as_str()), &it.value, Holder::Argument(index)));
    let is_compiled_in = |name: &String| specialization.arguments.iter().all(|it| it.name != *name);
    let compiled_in =
        numbers.iter().filter(|(name, _)| is_compiled_in(name)).map(|(name, it)| (name, None, it, Holder::Code));
    for (name, kind, value, holder) in passed.chain(compiled_in) {
        if let Some(pointer) = binder.params.iter().position(|param| param.name == *name) {
            binder.fields[pointer].holder = holder;
            continue;
        }
        let named =
            |ty: &Type| Some(ty.to_string().replacen('f', "fp", usize::from(*ty != Type::BF16)).as_str()) == kind;
        let number = match (value, value.as_float()) {
            (Value::Bool(truth), _) => Some(Number::Int((*truth).into())),
            (Value::Int(int), _) => Some(Number::Int((*int).into())),
            (Value::Unsigned(int), _) => Some(Number::Int((*int).into())),
            (_, float) => float.map(Number::Float),
        };
        let ty = match (kind, number) {
            (Some("i1" | "u1"), _) => Some(Type::U8),
            (None, Some(Number::Float(_))) => Some(Type::F32),
            (None, _) => Some(Type::I32),
            _ => Type::SCRIPTED.iter().copied().find(named),
        };
        let (Some(ty), Some(number)) = (ty, number) else {
            let message = format!("`{name}` has the Triton type {}, which is not supported", kind.unwrap_or_default());
            return Err(Finding::new(Kind::Unsupported, message).fix("pass tensors and numbers one by one").into());
        };
        let value = Tensor::from_bits(ty, &[Scalar::new(ty, number)?.bits])?;
        binder.add_value(name, value.clone(), Field { specialized: Some(value), ..Field::new(holder, 0) });
    }
    Ok(())
}

fn finish(
    mut binder: Binder,
    specialization: &Specialization,
    unit: Rc<Unit>,
    launch: &LaunchRequest,
    given: Vec<(String, Given)>,
) -> Outcome<Invocation> {
    let &Specialization { threads, ctas, shared_bytes, scratch_bytes, is_cooperative, .. } = specialization;
    if launch.options.cluster.is_some() {
        return mistake(
            "Triton decides its kernel's cluster",
            "leave out `cluster`, and give `triton` the option `num_ctas`",
        );
    }
    // A kernel that specializes its warps has more than `num_warps` of them.
    let required = unit.entry_module(&mut binder.call.check_context())?.extents(Directive::Reqntid);
    let workgroup = required.unwrap_or([threads, 1, 1]);
    if launch.workgroup.is_some_and(|given| given != workgroup) {
        let fix = "leave out `workgroup`; `num_warps` decides it";
        return mistake(format!("Triton has compiled this kernel for a workgroup of {}", workgroup[0]), fix);
    }
    let covering = || {
        let params = binder.params.iter().filter(|param| param.role != Role::Scalar).cloned().collect();
        Signature { name: String::new(), workgroup, params, at: launch.at.clone() }.covering_grid()
    };
    let (mut grid, mut scratch) = (launch.options.grid.unwrap_or_else(covering), None);
    // As in Python, the script's grid counts programs, and each of those is a cluster.
    grid[0] = grid[0].saturating_mul(ctas);
    if scratch_bytes > 0 {
        let len = grid.iter().fold(scratch_bytes, |bytes, &extent| bytes.saturating_mul(extent as usize));
        let (pointee, is_const) = (Pointee { binding: Binding::Table, len, ..Pointee::NULL }, false);
        let place = (Holder::Argument(specialization.arguments.len()), 0);
        scratch = Some(binder.add_pointer(SCRATCH, pointee, is_const, place)?);
    }
    let mut invocation = binder.finish(unit, workgroup, given, scratch)?;
    let options = &mut invocation.options;
    (options.grid, options.shared_bytes) = (Some(grid), options.shared_bytes.max(shared_bytes));
    options.cooperative |= is_cooperative;
    options.cluster = (ctas > 1).then_some([ctas, 1, 1]);
    Ok(invocation)
}
