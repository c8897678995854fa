import "./known" as known;

// The reference loads a Bool as the u32 word that holds it.
known::in_reference("a Bool word of 2 is not true", || elementwise("eq", [from_bits(BOOL, [2]), from_bits(BOOL, [1])]));
known::in_reference("a loaded Bool cannot meet another", || elementwise(|x| x & true, [tensor(BOOL, [false])]));
