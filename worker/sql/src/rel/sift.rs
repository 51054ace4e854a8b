//! Parts a source's dead letters from its rows.

use sqlparser::tokenizer::Location;

use super::{Rel, RelId, Rels, column};
use crate::error::Result;
use crate::lower::{Lower, Lowering, Needs, Stream};

/// Passes the rows in which the column at `position` holds a dead letter, or the others.
#[derive(PartialEq, Eq, Hash)]
struct Sift {
    position: usize,
    letters: bool,
}

impl Rels {
    pub fn sift(&mut self, scan: RelId, position: usize, letters: bool, at: Location) -> Result<RelId> {
        self.add(Sift { position, letters }, vec![scan], self[scan].columns.clone(), at)
    }
}

impl Lower for Sift {
    fn upsert_keys(&self, inputs: &[&Rel]) -> Vec<Vec<usize>> {
        if self.letters { Vec::new() } else { inputs[0].upsert_keys.clone() }
    }

    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        wanted.columns().for_each(|position| input.add_output(&column(position), wanted, position));
        input.add_column(self.position);
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let (input, letter) = (step.inputs[0], column(self.position));
        let filter = if self.letters { letter.is_not_null() } else { letter.is_null() };
        let outputs = Vec::from_iter(step.wanted.columns().map(|position| (position, column(position))));
        let sifted = step.calc(input, Some(&filter), &outputs)?;
        Ok(match self.letters {
            true => Stream { retracts: false, ..sifted },
            // The same rows as without dead letters, so the state below outlives an edit of that option.
            false => Stream { identity: input.identity, ..sifted },
        })
    }
}
