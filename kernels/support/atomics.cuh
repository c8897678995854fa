// CUDA's atomics order nothing by themselves, whereas a script's release, and acquire if they are waited on.
template <bool ACQUIRES, class Atomic> HELPER auto fenced(Atomic atomic) {
    __threadfence();
    auto old = atomic();
    if (ACQUIRES) __threadfence();
    return old;
}

// An update that the hardware lacks.
template <class Bits, class T, class Update> HELPER T retry(T* at, Update update) {
    Bits seen = *(volatile Bits*)at, old;
    do {
        old = seen;
        seen = atomicCAS((Bits*)at, old, bitcast<Bits>(T(update(bitcast<T>(old)))));
    } while (seen != old);
    return bitcast<T>(old);
}
