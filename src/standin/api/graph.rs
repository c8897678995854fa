//! Building, changing and launching graphs.

use super::{
    Pointer, Session, copy,
    launch::{Configuration, ExtendedLaunch},
};
use crate::lanes::Geometry;
use crate::standin::{
    error::{Error, Result, Status, require},
    gpu::{Class, Event, Graph, Handle, Launch, Node, Operation, Source},
};
use bytemuck::{Pod, Zeroable};
use std::collections::BTreeMap;

/// Where a `cudaGraphNodeParams` has its union, and a `cudaMemAllocNodeParams` its size, which its address follows.
const PARAMS_OFFSET: u64 = 16;
const ALLOCATION_SIZE_OFFSET: u64 = 104;

/// A graph as it was when it was instantiated. Its nodes keep their handles.
pub(super) struct Executable {
    graph: Graph,
    /// An event at the end of its last launch, which the next comes after in any stream.
    finished: Handle,
    /// A launch first frees what the one before has left allocated.
    frees_on_launch: bool,
}

/// In the order of their numbers.
#[derive(Clone, Copy, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
enum NodeType {
    Kernel,
    Memcpy,
    Memset,
    Host,
    ChildGraph,
    Empty,
    EventWait,
    EventRecord,
    MemAlloc = 10,
    MemFree,
}

impl NodeType {
    fn of(operation: &Operation) -> Self {
        match operation {
            Operation::Launch(_) => Self::Kernel,
            Operation::Transfer(transfer) if matches!(transfer.from, Source::Pattern(_)) => Self::Memset,
            Operation::Transfer(_) => Self::Memcpy,
            Operation::Host(..) => Self::Host,
            Operation::Graph(_) => Self::ChildGraph,
            Operation::Empty => Self::Empty,
            Operation::Wait(_) => Self::EventWait,
            Operation::Record(_) => Self::EventRecord,
            Operation::Allocate(_) => Self::MemAlloc,
            Operation::Free(_) => Self::MemFree,
        }
    }

    /// The one that a function such as `cudaGraphAddKernelNode` is named after.
    fn named_in(call: &str) -> Option<Self> {
        use NodeType::*;
        #[rustfmt::skip]
        let names = [
            ("KernelNode", Kernel), ("MemcpyNode", Memcpy), ("MemsetNode", Memset), ("HostNode", Host), ("ChildGraphNode", ChildGraph),
            ("EmptyNode", Empty), ("EventWaitNode", EventWait), ("EventRecordNode", EventRecord), ("MemAllocNode", MemAlloc),
            ("MemFreeNode", MemFree),
        ];
        names.into_iter().find(|(name, _)| call.contains(name)).map(|(_, ty)| ty)
    }
}

/// A `cudaKernelNodeParams`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KernelParams {
    function: u64,
    grid: [u32; 3],
    workgroup: [u32; 3],
    shared_bytes: u32,
    _padding: u32,
    arguments: [u64; 2],
}

pub(super) fn calls(s: &mut Session) -> Option<Result> {
    let outcome = calls! { s:
        "cudaGraphCreate" | "cuGraphCreate" (out: Pointer<Handle>) => s.add_graph(out, Graph::default()),
        "cudaGraphDestroy" | "cuGraphDestroy" (graph: Handle) => {
            require(!s.gpu.captures.contains_key(&graph), Status::IllegalState)?;
            require(s.gpu.graphs.remove(&graph).is_some(), Status::InvalidValue)
        },
        "cudaGraphClone" | "cuGraphClone" (out: Pointer<Handle>, graph: Handle) => {
            let nodes = s.gpu.graph(graph)?.nodes.clone();
            let new = BTreeMap::from_iter(nodes.keys().map(|&old| (old, s.gpu.new_handle())));
            let renamed = |(old, node): (Handle, Node)| (new[&old], Node { after: node.after.iter().map(|it| new[it]).collect(), ..node });
            s.add_graph(out, Graph { nodes: nodes.into_iter().map(renamed).collect() })
        },
        "cudaGraphAddNode" | "cuGraphAddNode" (out: Pointer<Handle>, graph: Handle, after: Pointer<Handle>) => {
            let first = if s.is_version(2) { 4 } else { 3 };
            let operation = s.operation_of_any_type(s.call.arguments[first + 1])?;
            s.add_node(out, graph, (after, s.call.arguments[first] as usize), operation)
        },
        "cudaGraphNodeSetParams" | "cuGraphNodeSetParams" (node: Handle, params: u64) => {
            s.operation_of_any_type(params).and_then(|operation| s.change_node(None, node, operation))
        },
        "cudaGraphExecNodeSetParams" | "cuGraphExecNodeSetParams" (executable: Handle, node: Handle, params: u64) => {
            s.operation_of_any_type(params).and_then(|operation| s.change_node(Some(executable), node, operation))
        },
        "cudaGraphAddDependencies" | "cuGraphAddDependencies" | "cudaGraphRemoveDependencies" | "cuGraphRemoveDependencies"
        (graph: Handle, from: Pointer<Handle>, to: Pointer<Handle>) => {
            let count = s.call.arguments[if s.is_version(2) { 4 } else { 3 }] as usize;
            let (from, to, is_added) = (s.get_all(from, count)?, s.get_all(to, count)?, s.call.name.contains("Add"));
            s.require_nodes(graph, &[&from[..], &to].concat())?;
            for (from, to) in from.into_iter().zip(to) {
                let after = &mut s.node(to)?.after;
                require(after.contains(&from) != is_added && from != to, Status::InvalidValue)?;
                if is_added { after.push(from) } else { after.retain(|&it| it != from) }
            }
            Ok(())
        },
        "cudaGraphDestroyNode" | "cuGraphDestroyNode" (node: Handle) => {
            let graph = s.graph_of(node)?;
            graph.nodes.remove(&node);
            graph.nodes.values_mut().for_each(|other| other.after.retain(|&it| it != node));
            Ok(())
        },
        "cudaGraphNodeGetType" | "cuGraphNodeGetType" (node: Handle, out: Pointer<u32>) => {
            let ty = NodeType::of(&s.node(node)?.task.operation);
            s.put(out, ty as u32)
        },
        "cudaGraphKernelNodeGetParams" (node: Handle, out: Pointer<KernelParams>) => {
            let Operation::Launch(launch) = s.node(node)?.task.operation.clone() else { return Err(Status::InvalidValue.into()) };
            let params = s.kernel_params(&launch)?;
            s.put(out, params)
        },
        "cudaGraphGetNodes" | "cuGraphGetNodes" | "cudaGraphGetRootNodes" | "cuGraphGetRootNodes" (graph: Handle, out: u64, count: Pointer<usize>) => {
            let wants_roots = s.call.name.contains("Root");
            let nodes = s.gpu.graph(graph)?.nodes.iter().filter(|(_, node)| !wants_roots || node.after.is_empty());
            let nodes = nodes.map(|(&handle, _)| handle).collect();
            s.put_lists([(out, nodes)], 0, count)
        },
        "cudaGraphGetEdges" | "cuGraphGetEdges" (graph: Handle, from: u64, to: u64, fourth: u64, fifth: u64) => {
            let (data, count) = if s.is_version(2) { (fourth, fifth) } else { (0, fourth) };
            let (sources, targets) = s.gpu.graph(graph)?.edges().unzip();
            s.put_lists([(from, sources), (to, targets)], data, Pointer::new(count))
        },
        "cudaGraphNodeGetDependencies" | "cuGraphNodeGetDependencies" | "cudaGraphNodeGetDependentNodes" | "cuGraphNodeGetDependentNodes"
        (node: Handle, out: u64, third: u64, fourth: u64) => {
            let ((data, count), wants_later) = (if s.is_version(2) { (third, fourth) } else { (0, third) }, s.call.name.ends_with("Nodes"));
            let edges = s.graph_of(node)?.edges().map(|(from, to)| if wants_later { (from, to) } else { (to, from) });
            let nodes = edges.filter(|edge| edge.0 == node).map(|edge| edge.1).collect();
            s.put_lists([(out, nodes)], data, Pointer::new(count))
        },
        "cudaGraphInstantiate" | "cudaGraphInstantiateWithFlags" | "cuGraphInstantiate" | "cuGraphInstantiateWithFlags"
        | "cudaGraphInstantiateWithParams" | "cuGraphInstantiateWithParams" (out: Pointer<Handle>, graph: Handle, params: u64) => {
            const RESULT_OFFSET: u64 = 24;
            let (graph, handle, finished) = (s.gpu.graph(graph)?.clone(), s.gpu.new_handle(), s.gpu.new_handle());
            graph.order().ok_or(Status::InvalidValue)?;
            let flags = match s.call.name.ends_with("Params") {
                true => s.put(Pointer::new(params + RESULT_OFFSET), 0u32).and_then(|()| s.get(Pointer::new(params)))?,
                false => params,
            };
            s.gpu.events.insert(finished, Event::default());
            s.executables.insert(handle, Executable { graph, finished, frees_on_launch: flags & 1 == 1 });
            s.put(out, handle)
        },
        "cudaGraphExecDestroy" | "cuGraphExecDestroy" (executable: Handle) => {
            s.gpu.events.remove(&s.executables.remove(&executable).ok_or(Status::InvalidValue)?.finished);
            Ok(())
        },
        "cudaGraphUpload" | "cuGraphUpload" (executable: Handle) => s.executable(executable).map(drop),
        "cudaGraphLaunch" | "cuGraphLaunch" (executable: Handle, stream: Handle) => {
            let stream = s.stream(stream)?;
            let Executable { graph, finished, frees_on_launch } = s.executables.get(&executable).ok_or(Status::InvalidValue)?;
            let is_left = |node: &Node| matches!(node.task.operation, Operation::Allocate(start) if s.gpu.memory[&start].is_live());
            require(*frees_on_launch || !graph.nodes.values().any(is_left), Status::InvalidValue)?;
            let steps = [Operation::Wait(*finished), Operation::Graph(graph.clone()), Operation::Record(*finished)];
            require(s.gpu.streams[&stream].capture.is_none(), Status::CaptureUnsupported)?;
            steps.into_iter().try_for_each(|step| s.gpu.submit(stream, step))
        },
        "cudaGraphNodeSetEnabled" | "cuGraphNodeSetEnabled" (executable: Handle, node: Handle, is_enabled: u32) => {
            s.executable(executable)?.graph.nodes.get_mut(&node).ok_or(Status::InvalidValue)?.is_enabled = is_enabled != 0;
            Ok(())
        },
        "cudaGraphExecUpdate" | "cuGraphExecUpdate" (executable: Handle, graph: Handle, info: u64, old_result: u64) => {
            let new = s.gpu.graph(graph)?.clone();
            let result = update(&mut s.executable(executable)?.graph, new);
            match s.is_runtime() || s.is_version(2) {
                true => s.put(Pointer::new(info), [result.into(), 0u64, 0])?,
                false => s.put(Pointer::new(old_result), result)?,
            }
            require(result == 0, Status::GraphUpdateFailure)
        },
    };
    outcome.or_else(|| s.call_for_one_type())
}

/// Gives the `cudaGraphExecUpdateResult`.
fn update(old: &mut Graph, new: Graph) -> u32 {
    let types = |graph: &Graph| Vec::from_iter(graph.nodes.values().map(|node| NodeType::of(&node.task.operation)));
    if old.nodes.len() != new.nodes.len() || old.topology() != new.topology() {
        return 2;
    } else if types(old) != types(&new) {
        return 3;
    }
    old.nodes.values_mut().zip(new.nodes.into_values()).for_each(|(old, new)| old.task = new.task);
    0
}

impl Session<'_> {
    /// Each type of node has a function that adds one, one that changes it, and one that changes it in an executable.
    fn call_for_one_type(&mut self) -> Option<Result> {
        let (name, [a, b, c, d, ..]) = (self.call.name.split_once("Graph")?.1.to_owned(), self.call.arguments);
        let ty = NodeType::named_in(&name)?;
        let is_set = name.contains("SetParams") || name.ends_with("SetEvent");
        Some(match () {
            () if name.starts_with("Add") => self
                .operation(ty, 4)
                .and_then(|it| self.add_node(Pointer::new(a), b, (Pointer::new(c), d as usize), it)),
            () if is_set && name.starts_with("Exec") => {
                self.operation(ty, 2).and_then(|it| self.change_node(Some(a), b, it))
            }
            () if is_set => self.operation(ty, 1).and_then(|it| self.change_node(None, a, it)),
            () => return None,
        })
    }

    /// From the call's arguments, of which the node's begin at `first`.
    fn operation(&mut self, ty: NodeType, first: usize) -> Result<Operation> {
        let [a, b, c, d, e] = std::array::from_fn(|index| self.call.arguments[first + index]);
        Ok(Operation::Transfer(match &self.call.name {
            name if name.ends_with("1D") => copy::linear(a, b, c, d as u32)?,
            name if name.ends_with("ToSymbol") => copy::linear(self.variable(a)?.wrapping_add(d), b, c, e as u32)?,
            name if name.ends_with("FromSymbol") => copy::linear(a, self.variable(b)?.wrapping_add(d), c, e as u32)?,
            _ => return self.operation_from(ty, a),
        }))
    }

    /// From a `cudaGraphNodeParams`.
    fn operation_of_any_type(&mut self, params: u64) -> Result<Operation> {
        let number = self.get(Pointer::new(params))?;
        let ty =
            NodeType::from_repr(number).ok_or_else(|| Error::lacking("conditional nodes, and nodes of semaphores"))?;
        let argument = match ty {
            NodeType::ChildGraph | NodeType::EventWait | NodeType::EventRecord | NodeType::MemFree => {
                self.get(Pointer::new(params + PARAMS_OFFSET))?
            }
            NodeType::Memcpy => params + 2 * PARAMS_OFFSET,
            _ => params + PARAMS_OFFSET,
        };
        self.operation_from(ty, argument)
    }

    /// `argument` is a handle, an address, or a pointer to the struct of that type of node.
    fn operation_from(&mut self, ty: NodeType, argument: u64) -> Result<Operation> {
        Ok(match ty {
            NodeType::Kernel => {
                let KernelParams { function, grid, workgroup, shared_bytes, arguments, .. } =
                    self.get(Pointer::new(argument))?;
                let configuration = Configuration { grid, workgroup, shared_bytes: shared_bytes as usize, stream: 0 };
                let function = self.function(function)?;
                Operation::Launch(self.prepare_launch(function, &ExtendedLaunch::from(configuration), arguments)?)
            }
            NodeType::Memcpy => Operation::Transfer(self.copy_from_params(argument)?),
            NodeType::Memset => Operation::Transfer(copy::fill(self.get(Pointer::new(argument))?)?),
            NodeType::Host => {
                let [function, data] = self.get(Pointer::new(argument))?;
                require(function != 0, Status::InvalidValue).map(|()| Operation::Host(function, [data, 0, 0]))?
            }
            NodeType::ChildGraph => Operation::Graph(self.gpu.graph(argument)?.clone()),
            NodeType::Empty => Operation::Empty,
            NodeType::EventWait => Operation::Wait(argument),
            NodeType::EventRecord => Operation::Record(argument),
            NodeType::MemAlloc => {
                let len = self.get(Pointer::new(argument + ALLOCATION_SIZE_OFFSET))?;
                let start = self.gpu.reserve(Class::Device, len)?.start;
                self.put(Pointer::new(argument + ALLOCATION_SIZE_OFFSET + 8), start)
                    .map(|()| Operation::Allocate(start))?
            }
            NodeType::MemFree => Operation::Free(argument),
        })
    }

    /// Its arguments are copied into the program, after an array of pointers to them.
    fn kernel_params(&mut self, launch: &Launch) -> Result<KernelParams> {
        let (params, Geometry { grid, workgroup, .. }) = (launch.function.params(), launch.geometry);
        let table = (8 * params.len()).next_multiple_of(128);
        let start = self.gpu.process.map((table + params.last().map_or(1, |(offset, len)| offset + len)) as u64)?;
        for (index, ((offset, _), bytes)) in params.iter().zip(&launch.arguments).enumerate() {
            let address = start + (table + offset) as u64;
            self.put(Pointer::new(start + 8 * index as u64), address)?;
            self.gpu.process.write(address, bytes)?;
        }
        let (function, shared_bytes) = (self.code.key_of(&launch.function), launch.shared_bytes as u32);
        Ok(KernelParams { function, grid, workgroup, shared_bytes, _padding: 0, arguments: [start, 0] })
    }

    fn add_graph(&mut self, out: Pointer<Handle>, graph: Graph) -> Result {
        let handle = self.gpu.new_handle();
        self.gpu.graphs.insert(handle, graph);
        self.put(out, handle)
    }

    fn add_node(
        &mut self,
        out: Pointer<Handle>,
        graph: Handle,
        after: (Pointer<Handle>, usize),
        operation: Operation,
    ) -> Result {
        let (after, task, handle) = (self.get_all(after.0, after.1)?, self.gpu.task(operation)?, self.gpu.new_handle());
        self.require_nodes(graph, &after)?;
        self.gpu.graph(graph)?.nodes.insert(handle, Node { task, after, is_enabled: true });
        self.put(out, handle)
    }

    fn change_node(&mut self, executable: Option<Handle>, node: Handle, operation: Operation) -> Result {
        let task = self.gpu.task(operation)?;
        let node = match executable {
            Some(executable) => self.executable(executable)?.graph.nodes.get_mut(&node).ok_or(Status::InvalidValue)?,
            None => self.node(node)?,
        };
        require(NodeType::of(&node.task.operation) == NodeType::of(&task.operation), Status::InvalidValue)
            .map(|()| node.task = task)
    }

    pub(super) fn require_nodes(&mut self, graph: Handle, nodes: &[Handle]) -> Result {
        let graph = self.gpu.graph(graph)?;
        require(nodes.iter().all(|node| graph.nodes.contains_key(node)), Status::InvalidValue)
    }

    fn graph_of(&mut self, node: Handle) -> Result<&mut Graph> {
        Ok(self.gpu.graphs.values_mut().rfind(|graph| graph.nodes.contains_key(&node)).ok_or(Status::InvalidValue)?)
    }

    fn node(&mut self, node: Handle) -> Result<&mut Node> {
        Ok(self.graph_of(node)?.nodes.get_mut(&node).ok_or(Status::InvalidValue)?)
    }

    fn executable(&mut self, executable: Handle) -> Result<&mut Executable> {
        Ok(self.executables.get_mut(&executable).ok_or(Status::InvalidValue)?)
    }

    /// Fills the program's arrays, each from its list, or only tells their length if they are null. `count` says how much
    /// room they have. `edges` is an array of what describes edges, or null; all are ordinary.
    fn put_lists<const N: usize>(
        &mut self,
        lists: [(u64, Vec<Handle>); N],
        edges: u64,
        count: Pointer<usize>,
    ) -> Result {
        let len = if lists[0].0 == 0 { lists[0].1.len() } else { self.get(count)?.min(lists[0].1.len()) };
        for (array, list) in lists.into_iter().chain([(edges, vec![0; len])]).filter(|(array, _)| *array != 0) {
            self.gpu.process.write(array, bytemuck::cast_slice(&list[..len]))?;
        }
        self.put(count, len)
    }
}
