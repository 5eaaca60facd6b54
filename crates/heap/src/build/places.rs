//! Where each node of the reduced graph lies in the preorder of the whole dominator tree.
//!
//! A node's inner children come first, in the order of its edges, and then the others in the order
//! of the search. So the order does not depend on how the threads shared the work.

use std::io;

use super::dominators::Dominators;
use super::reduce::Trees;
use super::search::Number;
use crate::graph::Node;
use crate::store::{Buffer, Memory};

/// A node's subtree in the preorder.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Subtree {
    pub place: u32,
    pub descendants: u32,
}

pub(super) struct Places {
    /// By node of the reduced graph.
    numbers: Buffer<Number>,
    /// By number. Those of the nodes that are not strongly held come last.
    pub subtrees: Buffer<Subtree>,
}

impl Places {
    /// Also sets the distance of each run.
    pub fn new(
        trees: &mut Trees,
        numbers: Buffer<Number>,
        dominators: Dominators,
        memory: &Memory,
    ) -> io::Result<Places> {
        let dominator = &dominators.of[..dominators.reached];
        let mut buffer = memory.array::<Subtree>(dominator.len())?;
        let (subtrees, number_of) = (&mut buffer[..], |node: Node| numbers[node.get()] as usize);
        let mut is_inner = vec![false; dominator.len()];

        // A place first holds the nodes that a subtree adds to those that were walked with its top.
        for part in &trees.parts {
            let kept = &numbers[part.first.get()..][..part.kept.len()];
            kept.iter().for_each(|&number| is_inner[number as usize] = true);
            for run in &part.runs {
                let owner = number_of(run.owner);
                subtrees[owner].place += if owner == 0 { 0 } else { run.len };
            }
        }
        for number in (1..dominator.len()).rev() {
            subtrees[number].place += u32::from(!is_inner[number]);
            subtrees[dominator[number] as usize].place += subtrees[number].place;
        }

        // Then it holds the distance from the dominator, whose descendants are counted as they are placed.
        let append = |subtrees: &mut [Subtree], number: usize, distance: u32| {
            let (above, added) = (dominator[number] as usize, subtrees[number].place);
            subtrees[number].place = subtrees[above].descendants + distance;
            subtrees[above].descendants += added;
        };
        for part in &mut trees.parts {
            let (mut kept, mut numbers_of_kept) = (&part.kept[..], &numbers[part.first.get()..]);
            for run in &mut part.runs {
                let (own, own_numbers);
                (own, kept) = kept.split_at(run.kept as usize);
                (own_numbers, numbers_of_kept) = numbers_of_kept.split_at(run.kept as usize);
                let owner = number_of(run.owner);
                if owner == 0 {
                    continue;
                }
                run.distance = subtrees[owner].descendants + 1;
                for (kept, &number) in own.iter().zip(own_numbers) {
                    append(subtrees, number as usize, kept.distance);
                }
                for (kept, &number) in own.iter().zip(own_numbers) {
                    let walked = trees.counts[run.start + kept.offset as usize];
                    subtrees[number as usize].descendants += u32::from(walked) - 1;
                }
                subtrees[owner].descendants += run.len;
            }
        }
        subtrees[0].place = 0;
        for number in 1..dominator.len() {
            if !is_inner[number] {
                append(subtrees, number, 1);
            }
            subtrees[number].place += subtrees[dominator[number] as usize].place;
        }
        Ok(Places { numbers, subtrees: buffer })
    }

    /// `None` for a node of the reduced graph that is not strongly held. The root's is the whole tree.
    #[inline]
    pub fn of(&self, reduced: Node) -> Option<Subtree> {
        let number = self.numbers[reduced.get()];
        (number != 0 || reduced == Node::ROOT).then(|| self.subtrees[number as usize])
    }
}
