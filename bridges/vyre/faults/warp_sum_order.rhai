import "./known" as known;

known::in_reference("a sum of f32 is taken lane by lane, and not in pairs", || {
    elementwise(|x| warp_sum(x), [tabulate(F32, 32, |i| switch i { 0 => 1e8, 16 => -1e8, _ => 1.0 })], #{ workgroup: 32 })
});
