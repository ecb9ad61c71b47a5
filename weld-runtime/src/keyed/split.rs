//! Parting a table that several dictmergers have shared.

use weld_data::Fault;

use super::Dict;
use crate::memory::Arena;
use crate::raw;
use crate::task::Run;

impl Dict {
    /// Gives each member all keys and its field of the values, and keeps nothing.
    ///
    /// # Safety
    /// The members are empty, and the form is [`super::Form::shared_by`] theirs.
    pub unsafe fn split(
        &mut self,
        members: &[*mut Dict],
        arenas: &mut [Arena],
        run: &Run<'_>,
    ) -> Result<(), Fault> {
        self.settle(Some(run));
        self.drop_index(arenas);
        let (shared, form, len) = (&self.entries, self.entries.form, self.entries.len());
        for (&member, (field, offset)) in members.iter().zip(form.value.fields()) {
            // SAFETY: passed on from the caller.
            let entries = unsafe { &mut (*member).entries };
            // SAFETY: they are the numbers of entries.
            let copied =
                unsafe { entries.append_keys(arenas, shared, (len, |nth| nth as u64), run)? };
            let key_size = form.key.size() - copied;
            let (entries, fields) = (&*entries, shared.values().field(offset));
            run.crew.share_range(len, 4 * run.settings.grain.keyed.share, &|numbers| {
                let (keys, new_keys, values) =
                    (shared.places(), entries.places(), entries.values());
                let size = field.size();
                for number in numbers.start as u64..numbers.end as u64 {
                    // SAFETY: each thread has its own entries, in the room just made.
                    unsafe {
                        raw::copy(keys.at(number), new_keys.at(number), key_size);
                        raw::copy(fields.at(number), values.at(number), size);
                    }
                }
            });
        }
        self.entries.release(arenas);
        Ok(())
    }
}
