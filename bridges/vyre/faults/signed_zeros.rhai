import "./known" as known;

known::in_reference("min takes +0 for less than -0", || elementwise("min", [tensor(F32, [0.0, -0.0]), tensor(F32, [-0.0, 0.0])]));
known::in_reference("max takes -0 for more than +0", || elementwise("max", [tensor(F32, [0.0, -0.0]), tensor(F32, [-0.0, 0.0])]));
