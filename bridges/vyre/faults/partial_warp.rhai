import "./known" as known;

known::in_ptx("a reduction of f32 reads lanes that do not exist", || {
    elementwise(|x| warp_sum(x), [tensor(F32, [1.0, 2.0, 4.0])], #{ workgroup: 3 })
});
known::in_ptx("a product of u32 reads lanes that do not exist", || {
    elementwise(|x| warp_product(x), [tensor(U32, [2, 3, 5])], #{ workgroup: 3 })
});
