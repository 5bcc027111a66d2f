//! Today's release takes over what each earlier one stored and delivered.

mod format_1;
mod format_2;
mod replay;
