// Saves the inputs of the f32 matrix for the peer.
test("save", || {
    let corpora = #{
        left: corpus::arith_f32(512, 0x13579bdf), right: corpus::arith_f32(512, 0xf00dcafe),
        divisor: corpus::nonzero_f32(512, 0xf00dcafe), unary: corpus::arith_f32(512, 0x2468ace0),
        root: corpus::sqrt_f32(512, 0x2468ace0), classes: corpus::classify_f32(512),
        first: corpus::arith_f32(512, 0x55aa1234), second: corpus::arith_f32(512, 0xaa554321),
    };
    for name in corpora.keys() { save(corpora[name].bits(), `${name}.npy`); }
    assert_eq(load("left.npy").len(), 512);
});
