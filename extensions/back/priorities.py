"""The priorities that lowerings share. An op that only lacks a type is better cast around than spelled out."""

CAST_AROUND = -5
SPELL_OUT = CAST_AROUND - 1
