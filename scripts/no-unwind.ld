/* The static companion aborts on a panic and has no symbols, so nothing reads its 1.4 MB of unwind tables.
   The C runtime's own files refer to theirs. */
SECTIONS { /DISCARD/ : { *(EXCLUDE_FILE(*crtbegin*.o *crtend*.o) .eh_frame) } } INSERT AFTER .text;

/* With RUST_BACKTRACE set, every error would walk the stack, and abort for want of them. This walks nothing. */
_Unwind_Backtrace = getpid;
