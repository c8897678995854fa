//! The PTX functions of our own that generated kernels call.

macro_rules! routines {
    ($($folder:literal: $($name:literal)*;)*) => {
        &[$($(($name, include_str!(concat!("../../../kernels/", $folder, "/", $name, ".ptx")))),*),*]
    };
}

/// Each is `vs_NAME`, and comes after those that it calls.
const ROUTINES: &[(&str, &str)] = routines! {
    "math": "expm1_near_zero" "scale" "exp_less" "exp" "exp2" "sinh" "cosh" "tanh" "erf" "log_scaled" "log" "log2"
        "sin_turned" "sin" "cos" "tan" "atan" "asin" "acos" "rsqrt" "rem";
    "support": "meet_grid" "fail";
};

/// The texts of the named routines and of all that they call, in an order that PTX accepts.
pub(super) fn with_dependencies(names: &[&str]) -> Vec<&'static str> {
    let mut texts: Vec<&str> = Vec::new();
    if names.is_empty() {
        return texts;
    }
    for (name, text) in ROUTINES.iter().rev() {
        let call = format!(" vs_{name},");
        if names.contains(name) || texts.iter().any(|caller| caller.contains(&call)) {
            texts.insert(0, text);
        }
    }
    texts
}
