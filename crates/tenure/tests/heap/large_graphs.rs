//! Dominators and paths on graphs that are large enough to be shared among threads, beside plain
//! algorithms that share no code with ours.

use std::collections::VecDeque;

use tenure_heap::{Heap, Object, Options};
use tenure_hprof::{Id, IdSize, RootKind};
use tenure_testkit::tiny::{OBJECT_ARRAY, Tiny};

use crate::Desk;

/// By node, its targets. Node 0 is the root above the roots.
type Graph = Vec<Vec<usize>>;

fn id(node: usize) -> Id {
    Id(0x1000 + 16 * node as u64)
}

/// A tree with long chains, bushes and wide arrays, then edges to a few popular nodes and to any.
fn random_graph(random: &mut fastrand::Rng) -> Graph {
    let mut graph: Graph = vec![vec![1], vec![]];
    while graph.len() < 90_000 {
        let (top, first) = (random.usize(1..graph.len()), graph.len());
        let (size, form) = (1 << random.usize(..15), random.usize(..4));
        for node in first..first + size {
            graph.push(Vec::new());
            let parent = match form {
                _ if node == first => top,
                0 => node - 1,
                1 => first + (node - first - 1) / 3,
                2 if node % 3 == 0 => first,
                _ => random.usize(first.max(node.saturating_sub(3))..node),
            };
            // The rest is garbage, which still refers to live nodes.
            if node > first || random.usize(..20) > 0 || top == 1 {
                graph[parent].push(node);
            }
        }
    }
    let nodes = graph.len();
    for _ in 0..random.usize(..40) {
        let (target, first) = (random.usize(1..nodes), random.usize(1..nodes));
        let sources = first..nodes.min(first + (1 << random.usize(..17)));
        for _ in 0..random.usize(..2000) {
            let edges = &mut graph[random.usize(sources.clone())];
            edges.insert(random.usize(..=edges.len()), target);
        }
    }
    for _ in 0..1 << random.usize(..14) {
        let source = random.usize(1..nodes);
        let near = random.usize(source.saturating_sub(50).max(1)..nodes.min(source + 50));
        graph[source].push(if random.usize(..50) == 0 { random.usize(1..nodes) } else { near });
    }
    graph
}

fn depths(graph: &Graph) -> Vec<Option<usize>> {
    let (mut depths, mut queue) = (vec![None; graph.len()], VecDeque::from([(0, 0)]));
    while let Some((node, depth)) = queue.pop_front() {
        if depths[node].is_none() {
            depths[node] = Some(depth);
            queue.extend(graph[node].iter().map(|&target| (target, depth + 1)));
        }
    }
    depths
}

/// The iterative algorithm of Cooper, Harvey and Kennedy.
fn dominators(graph: &Graph) -> Vec<Option<usize>> {
    let (mut postorder, mut seen, mut stack) = (Vec::new(), vec![false; graph.len()], vec![(0, 0)]);
    while let Some((node, edge)) = stack.pop() {
        let Some(&target) = graph[node].get(edge) else {
            postorder.push(node);
            continue;
        };
        stack.push((node, edge + 1));
        stack.extend((!std::mem::replace(&mut seen[target], true)).then_some((target, 0)));
    }
    let (mut place, mut sources) = (vec![0; graph.len()], vec![Vec::new(); graph.len()]);
    for (number, &node) in postorder.iter().enumerate() {
        place[node] = number;
        graph[node].iter().for_each(|&target| sources[target].push(node));
    }
    let mut dominators = vec![None; graph.len()];
    dominators[0] = Some(0);
    let mut is_changed = true;
    while std::mem::take(&mut is_changed) {
        for &node in postorder.iter().rev().skip(1) {
            let common = |mut one: usize, mut other: usize| {
                while one != other {
                    let lower = if place[one] < place[other] { &mut one } else { &mut other };
                    *lower = dominators[*lower].unwrap();
                }
                one
            };
            let known = sources[node].iter().copied().filter(|&it| dominators[it].is_some());
            let dominator = known.reduce(common);
            is_changed |= std::mem::replace(&mut dominators[node], dominator) != dominator;
        }
    }
    dominators
}

#[test]
fn dominators_and_paths_are_exact_and_the_same_on_any_number_of_threads() {
    for seed in 0..8 {
        let graph = random_graph(&mut fastrand::Rng::with_seed(seed));
        let (mut dump, desk) = (Tiny::new(IdSize::Eight), Desk::new());
        dump.root(RootKind::JniGlobal, id(1));
        for (node, targets) in graph.iter().enumerate().skip(1) {
            let targets: Vec<Id> = targets.iter().map(|&target| id(target)).collect();
            dump.segment.object_array(id(node), OBJECT_ARRAY, &targets);
        }
        let path = desk.file("heap.hprof", &dump.finish());
        let options = Options { folder: desk.path(""), ..Options::default() };
        let [heap, other] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| Heap::open(&path, &options, &|_, _, _| {}).unwrap())
        });
        let objects: Vec<_> =
            (0..graph.len()).map(|node| heap.find(id(node)).unwrap_or(Object::ROOT)).collect();
        let (mut parents, mut nodes) =
            (vec![None; heap.object_limit()], vec![0; heap.object_limit()]);
        for (node, &object) in objects.iter().enumerate() {
            nodes[object.get()] = node;
            heap.children(object).for_each(|child| parents[child.get()] = Some(node));
        }
        let (depths, dominators) = (depths(&graph), dominators(&graph));
        for (node, &object) in objects.iter().enumerate().skip(1) {
            assert_eq!(parents[object.get()], dominators[node], "seed {seed}, node {node}");
            assert_eq!(other.find(id(node)), Some(object), "seed {seed}, node {node}");
            assert_eq!(other.holder(object), heap.holder(object), "seed {seed}, node {node}");
            let holder = heap.holder(object).map_or(0, |holder| nodes[holder.get()]);
            match depths[node] {
                None => assert_eq!((holder, heap.id(object)), (0, id(node)), "seed {seed}"),
                Some(depth) => assert_eq!(depths[holder], Some(depth - 1), "seed {seed}, {node}"),
            }
            let holds = |link: tenure_heap::Link| link.to == object;
            let is_wide = graph[holder].len() > 100;
            assert!(holder == 0 || is_wide || heap.references(objects[holder]).any(holds));
        }
    }
}
