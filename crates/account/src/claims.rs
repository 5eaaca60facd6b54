//! Who owns which addresses. The first claim on a byte stands, so parts cannot overlap.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::PartName;

#[derive(Default)]
pub struct Claims {
    /// From a start to its end and owner.
    claims: BTreeMap<u64, (u64, PartName)>,
}

impl Claims {
    /// Gives `owner` what is still free of `range`.
    pub fn claim(&mut self, range: Range<u64>, owner: PartName) {
        for gap in self.gaps(range) {
            self.claims.insert(gap.start, (gap.end, owner));
        }
    }

    /// The claims that reach into `range`, whole and in order.
    pub fn touching(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, PartName)> {
        let before = self.claims.range(..range.start).next_back();
        let within = self.claims.range(range.start..range.end.max(range.start));
        let claims = before.into_iter().chain(within);
        claims
            .map(|(&start, &(end, owner))| (start..end, owner))
            .filter(move |(claim, _)| claim.end > range.start)
    }

    pub fn all(&self) -> impl Iterator<Item = (Range<u64>, PartName)> {
        self.touching(0..u64::MAX)
    }

    pub fn owner(&self, address: u64) -> Option<PartName> {
        let (_, &(end, owner)) = self.claims.range(..=address).next_back()?;
        (address < end).then_some(owner)
    }

    /// What nobody owns of `range`.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut gaps = Vec::new();
        let mut from = range.start;
        for (claim, _) in self.touching(range.clone()) {
            gaps.push(from..claim.start);
            from = claim.end;
        }
        gaps.push(from..range.end);
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use PartName::*;

    #[test]
    fn a_later_claim_gets_only_what_is_left() {
        let mut claims = Claims::default();
        claims.claim(10..20, JavaHeap);
        claims.claim(30..40, Metaspace);
        claims.claim(15..50, Libraries);
        claims.claim(12..18, CodeCache);
        claims.claim(5..5, CodeCache);
        let expected =
            [(10..20, JavaHeap), (20..30, Libraries), (30..40, Metaspace), (40..50, Libraries)];
        assert_eq!(claims.all().collect::<Vec<_>>(), expected);
        assert_eq!(claims.gaps(0..60), [0..10, 50..60]);
        assert_eq!([9, 19, 50].map(|at| claims.owner(at)), [None, Some(JavaHeap), None]);
    }
}
