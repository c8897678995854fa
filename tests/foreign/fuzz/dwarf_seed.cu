// Types of every shape, for `dwarf_seed.ptx`.
template <int N, int Side> struct Tree : Tree<N - 1, 0>, Tree<N - 1, 1> {};
template <int Side> struct Tree<0, Side> {};
enum Mode { A, B };
struct Base { int a; short rows[2][3]; };
struct Node : Base { Node *next; union { float f; unsigned u : 3; }; Base pair[2]; Mode mode; };
extern "C" __global__ void k(Node node, const float *__restrict__ x, int (*f)(int), Tree<8, 0> *tree) {
    Node copy = node;
    node.next->a = copy.rows[node.a][0];
}
