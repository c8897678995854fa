//! Our own PTX functions, which generated kernels hold inline.
//!
//! They are never called. In a kernel with a call and a barrier, the assembler of CUDA 13.0 lets one arm of a divergent
//! branch overwrite a uniform register that the other arm still needs.

use itertools::Itertools;
use std::sync::LazyLock;

macro_rules! routines {
    ($($folder:literal: $($name:literal)*;)*) => {
        &[$($(($name, include_str!(concat!("../../../kernels/", $folder, "/", $name, ".ptx")))),*),*]
    };
}

/// Each file ends with the function `vs_NAME`, which has only registers for parameters and reads no special register.
const FILES: &[(&str, &str)] = routines! {
    "math": "expm1_near_zero" "scale" "exp_less" "exp" "exp2" "sinh" "cosh" "tanh" "erf" "log_scaled" "log" "log2"
        "sin_turned" "sin" "cos" "tan" "atan" "asin" "acos" "rsqrt" "rem";
    "support": "meet_grid" "fail";
};

static ROUTINES: LazyLock<Vec<Routine>> = LazyLock::new(|| FILES.iter().filter_map(Routine::parse).collect());

struct Routine {
    name: &'static str,
    /// What the module must declare for it.
    globals: &'static str,
    /// The type and the register of any result, and then of each parameter.
    formals: Vec<(String, String)>,
    /// Its registers and labels begin with its name, so that all routines can share one kernel.
    lines: Vec<String>,
}

impl Routine {
    fn parse(&(name, text): &(&'static str, &'static str)) -> Option<Self> {
        let (before, function) = text.split_at(text.rfind(".func ")?);
        let function = function.replace('%', &format!("%{name}_")).replace('$', &format!("${name}_"));
        let (heading, body) = function.strip_suffix("    ret;\n}\n")?.split_once("\n{\n")?;
        let formals = heading.split(".reg .").skip(1).filter_map(|it| it.split([',', ')']).next()?.split_once(' '));
        let lines = body.lines().filter_map(|line| line.split("//").next()).map(str::trim_end);
        Some(Self {
            name,
            globals: before.rfind(";\n").map_or("", |end| &before[..=end]),
            formals: formals.map(|(ty, register)| (ty.into(), register.into())).collect(),
            lines: lines.filter(|line| !line.is_empty()).map(String::from).collect(),
        })
    }
}

/// Those that one kernel uses. None is recursive, so all copies of one can share its registers.
#[derive(Default)]
pub(super) struct Routines(Vec<&'static Routine>);

impl Routines {
    /// The lines that stand for a call.
    pub fn inline(&mut self, name: &str, result: Option<&str>, arguments: &[&str]) -> String {
        let routine = ROUTINES.iter().find(|it| it.name == name);
        let routine @ Routine { formals, lines: body, .. } =
            routine.unwrap_or_else(|| unreachable!("there is no routine `{name}`"));
        if self.0.iter().all(|used| used.name != name) {
            self.0.push(routine);
        }
        let (returned, params) = formals.split_at(usize::from(result.is_some()));
        let mut lines = vec![format!("    {{ // {name}")];
        lines.extend(params.iter().zip_eq(arguments).map(|((ty, to), from)| format!("    mov.{ty} {to}, {from};")));
        for line in body.iter().filter(|line| !is_declaration(line)) {
            let words = Vec::from_iter(line.split([' ', ',', '(', ')', ';']).filter(|word| !word.is_empty()));
            lines.push(match &words[..] {
                ["call", result, callee, arguments @ ..] if callee.starts_with("vs_") => {
                    self.inline(&callee["vs_".len()..], Some(result), arguments)
                }
                [guard, "ret"] => format!("    {guard} bra ${name}_end;"),
                _ => line.clone(),
            });
        }
        lines.extend(body.iter().any(|line| line.ends_with(" ret;")).then(|| format!("${name}_end:")));
        lines.extend(returned.iter().zip(result).map(|((ty, from), to)| format!("    mov.{ty} {to}, {from};")));
        lines.join("\n") + "\n    }"
    }

    pub fn globals(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|routine| routine.globals).filter(|text| !text.is_empty())
    }

    /// The declarations of their registers.
    pub fn registers(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|routine| {
            let formals = routine.formals.iter().map(|(ty, register)| format!("    .reg .{ty} {register};"));
            formals.chain(routine.lines.iter().filter(|line| is_declaration(line)).cloned())
        })
    }
}

fn is_declaration(line: &str) -> bool {
    line.trim_start().starts_with(".reg ")
}
