//! A post-mortem as one page with nothing to fetch.

use tenure_words::bytes;

use super::{PostMortem, chart};
use crate::Caveats;
use crate::html::{self, escape, table};

impl PostMortem {
    pub fn page(&self, caveats: &Caveats) -> String {
        let mut body = html::finding(&self.ended.text, &[]) + &html::warnings(caveats);
        let mut section = |heading: &str, is_empty: bool, contents: String| {
            body.extend((!is_empty).then(|| format!("<h2>{heading}</h2>{contents}\n")));
        };
        let counts = format!("<p class=faint>{}</p>", escape(&self.counts()));
        section("Memory", self.accounts.is_empty(), chart::chart(self) + &counts);
        section("What grew", self.grew.is_empty(), table(Self::GREW_HEADINGS, self.grew_rows()));
        let suspects = self.suspects.iter().map(|it| html::finding(&it.headline(), &it.details()));
        section("Suspects", self.suspects.is_empty(), suspects.collect());
        let steady = self.steady.iter().map(|it| [bytes(it.growth), it.holder.clone()]);
        section(
            "What grew at every step",
            self.steady.is_empty(),
            table(Self::HOLDER_HEADINGS, steady.collect()),
        );
        section(
            "Holders that grew",
            self.holders.is_empty(),
            table(Self::HOLDER_HEADINGS, self.holder_rows()),
        );
        let missed =
            self.missed.iter().map(|text| format!("<p class=warning>{}</p>", escape(text)));
        let evidence =
            table(Self::EVIDENCE_HEADINGS, self.evidence_rows()) + &missed.collect::<String>();
        section("Evidence", self.evidence.is_empty() && self.missed.is_empty(), evidence);
        html::document(&self.title(), &body, "")
    }
}
