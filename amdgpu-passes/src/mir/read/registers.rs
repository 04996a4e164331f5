//! The `registers:` list. It is a third of a file, so the form that llc prints bypasses the YAML parser.

use super::cursor::Cursor;
use super::header::any_reg;
use super::names::Names;
use crate::Result;
use crate::ir::{AnyReg, Function};
use crate::mir::yaml;
use amdgpu_regs::Reg;
use std::ops::Range;

pub(super) fn read(
    text: &str,
    range: Range<usize>,
    function: &mut Function,
    names: &mut Names,
) -> Result<()> {
    const BYTES_PER_ENTRY: usize = 64;
    function.vregs.reserve(range.len() / BYTES_PER_ENTRY);
    if read_as_printed(Cursor::new(text, range.clone()), function, names).is_some() {
        return Ok(());
    }
    for item in yaml::parse(text, range)?.items()? {
        let vreg = names.vreg(function, item.required("id")?.number()?).map_err(|why| item.error(why))?;
        for entry in item.entries()? {
            match &*entry.key {
                "id" => {}
                "class" => names
                    .set_class(function, vreg, entry.text()?.as_bytes())
                    .map_err(|why| entry.error(why))?,
                "preferred-register" => function.vregs[vreg].hint = any_reg(entry, function, names)?,
                "flags" => {
                    for flag in entry.items()? {
                        if flag.text()? != "WWM_REG" {
                            return Err(flag.expected("`WWM_REG`"));
                        }
                        function.vregs[vreg].whole_wave = true;
                    }
                }
                _ => return Err(entry.unknown_key()),
            }
        }
    }
    Ok(())
}

/// Gives up at any surprise. The general reader then reads the list again, and finds any error.
fn read_as_printed(mut cursor: Cursor, function: &mut Function, names: &mut Names) -> Option<()> {
    cursor.eat("registers:\n").then_some(())?;
    // What followed the number in the last plain entry, and the class that it gave.
    let mut last = (&b"\n"[..], None);
    while !cursor.is_done() {
        cursor.eat("  - { id: ").then_some(())?;
        let vreg = names.vreg(function, cursor.number().ok()?).ok()?;
        let start = cursor.at;
        if last.1.is_some() && function.vregs[vreg].class.is_none() && cursor.eat(last.0) {
            function.vregs[vreg].class = last.1;
            continue;
        }
        cursor.eat(", class: ").then_some(())?;
        names.set_class(function, vreg, cursor.name()).ok()?;
        if cursor.eat(", preferred-register: '', flags: [  ] }\n") {
            last = (cursor.since(start), function.vregs[vreg].class);
            continue;
        }
        while cursor.eat(", ") {
            cursor.eat("\n      ");
            if cursor.eat("preferred-register: '") {
                function.vregs[vreg].hint = if cursor.eat_byte(b'$') {
                    Some(AnyReg::Phys(Reg::from_mir_name(cursor.name())?))
                } else if cursor.eat_byte(b'%') {
                    Some(AnyReg::Virt(names.vreg(function, cursor.number().ok()?).ok()?))
                } else {
                    None
                };
                cursor.eat_byte(b'\'').then_some(())?;
            } else if cursor.eat("flags: [ WWM_REG ]") {
                function.vregs[vreg].whole_wave = true;
            } else {
                cursor.eat("flags: [  ]").then_some(())?;
            }
        }
        cursor.eat(" }\n").then_some(())?;
    }
    Some(())
}
