//! Builds AMD GPU register tables and register literals at compile time.
//!
//! The expansions name `::amdgpu_regs`, so a crate that uses these macros depends on that one too.

use std::path::Path;

use amdgpu_regs::{Reg, SubReg, Target};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Error, LitStr, Result, Token};

/// Builds a `&'static amdgpu_regs::Tables` from the built-in description and your own RON files, whose paths
/// start at your crate's `Cargo.toml`. A fault in a file is a compile error that names its line.
///
/// ```
/// use amdgpu_regs::{Tables, Target};
///
/// static TABLES: &Tables = amdgpu_regs_macro::tables!("examples/gfx999.ron");
///
/// let target = Target::with_tables(TABLES, "gfx999", "")?;
/// assert_eq!(target.waves_with_vector_regs(96), 8);
/// # Ok::<(), amdgpu_regs::TargetError>(())
/// ```
///
/// ```compile_fail
/// static TABLES: &amdgpu_regs::Tables = amdgpu_regs_macro::tables!("tests/faulty.ron");
/// ```
#[proc_macro]
pub fn tables(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let root = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default();
    expand_tables(input.into(), Path::new(&root)).unwrap_or_else(Error::into_compile_error).into()
}

/// The `amdgpu_regs::Reg` with this name in assembly, or after a `$` in MIR. It is a constant.
///
/// ```
/// use amdgpu_regs::{File, Reg};
/// use amdgpu_regs_macro::reg;
///
/// const QUAD: Reg = reg!("v[4:7]");
/// assert_eq!(QUAD, Reg::new(File::Vgpr, 4, 4));
/// assert_eq!(reg!("$sgpr30_sgpr31"), Reg::RETURN_ADDRESS);
/// ```
///
/// A register that doesn't exist, like this misaligned one, is a compile error:
///
/// ```compile_fail
/// amdgpu_regs_macro::reg!("s[1:2]");
/// ```
#[proc_macro]
pub fn reg(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand_literal(input, register)
}

/// The `amdgpu_regs::RegSet` of these registers, each named as in [`reg!`]. It is a constant.
///
/// ```
/// use amdgpu_regs::{Reg, RegSet};
///
/// const ARGUMENTS: RegSet = amdgpu_regs_macro::regs!("s[0:3]", "v0", "vcc");
/// assert!(ARGUMENTS.contains(Reg::sgpr(2)));
/// ```
#[proc_macro]
pub fn regs(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let regs =
        literals(input.into()).and_then(|names| names.iter().map(register).collect::<Result<Vec<_>>>());
    regs.map_or_else(
        Error::into_compile_error,
        |regs| quote!(const { ::amdgpu_regs::RegSet::of(&[#(#regs),*]) }),
    )
    .into()
}

/// The `amdgpu_regs::SubReg` with this name in MIR. It is a constant.
///
/// ```
/// assert_eq!(amdgpu_regs_macro::subreg!("sub2_sub3"), amdgpu_regs::SubReg::from_channel(2, 2));
/// ```
///
/// ```compile_fail
/// amdgpu_regs_macro::subreg!("sub1_sub3");
/// ```
#[proc_macro]
pub fn subreg(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand_literal(input, |name| {
        let sub = SubReg::from_mir_name(name.value().as_bytes())
            .ok_or_else(|| unknown(name, "sub-register index"))?;
        let (first_half, halves) = (sub.first_half(), sub.halves());
        Ok(quote!(::amdgpu_regs::SubReg::from_halves(#first_half, #halves)))
    })
}

/// The `amdgpu_regs::ClassId` of the built-in class with this name, synthesised or not. It is a constant.
///
/// ```
/// assert_eq!(amdgpu_regs_macro::class!("VReg_64_Align2"), amdgpu_regs::ClassId::VREG_64_ALIGN2);
/// ```
///
/// ```compile_fail
/// amdgpu_regs_macro::class!("VReg_65");
/// ```
#[proc_macro]
pub fn class(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand_literal(input, |name| {
        // All processors have the same classes.
        let id = Target::new("generic", "").ok().and_then(|target| target.class_by_name(&name.value()));
        let number = id.ok_or_else(|| unknown(name, "register class"))?.0;
        Ok(quote!(::amdgpu_regs::ClassId(#number)))
    })
}

fn literals(input: TokenStream) -> Result<Punctuated<LitStr, Token![,]>> {
    Punctuated::parse_terminated.parse2(input)
}

fn expand_literal(
    input: proc_macro::TokenStream,
    expand: fn(&LitStr) -> Result<TokenStream>,
) -> proc_macro::TokenStream {
    syn::parse(input).and_then(|name| expand(&name)).unwrap_or_else(Error::into_compile_error).into()
}

fn unknown(name: &LitStr, kind: &str) -> Error {
    Error::new(name.span(), format!("`{}` is no {kind}", name.value()))
}

fn register(name: &LitStr) -> Result<TokenStream> {
    let text = name.value();
    let reg =
        text.strip_prefix('$').map_or_else(|| text.parse().ok(), |mir| Reg::from_mir_name(mir.as_bytes()));
    let reg = reg.ok_or_else(|| unknown(name, "register: check its name, range, width and alignment"))?;
    let (file, first_half, halves) =
        (format_ident!("{}", format!("{:?}", reg.file())), reg.first_half(), reg.halves());
    Ok(quote!(::amdgpu_regs::Reg::from_halves(::amdgpu_regs::File::#file, #first_half, #halves)))
}

fn expand_tables(input: TokenStream, root: &Path) -> Result<TokenStream> {
    let paths = literals(input.clone())?;
    let read = |path: &LitStr| {
        let text = std::fs::read_to_string(root.join(path.value()));
        Ok((
            path.value(),
            text.map_err(|error| Error::new(path.span(), format!("can't read {}: {error}", path.value())))?,
        ))
    };
    let files = paths.iter().map(read).collect::<Result<Vec<_>>>()?;
    let sources: Vec<_> = files.iter().map(|(name, text)| regdesc::Source { name, text }).collect();
    let tables: TokenStream = match regdesc::extend(&sources) {
        Ok(code) => code.parse()?,
        Err(error) => {
            let culprit = paths.iter().find(|path| path.value() == error.file);
            return Err(Error::new_spanned(culprit.map_or(input, |path| quote!(#path)), error));
        }
    };
    // Including the files makes Cargo rebuild when they change.
    let full_paths = paths.iter().map(|path| root.join(path.value()).display().to_string());
    Ok(quote!({
        #(const _: &[u8] = ::core::include_bytes!(#full_paths);)*
        #tables
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error_of(input: TokenStream) -> String {
        expand_tables(input, Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap_err().to_string()
    }

    #[test]
    fn a_fault_is_reported_at_its_line() {
        let message = error_of(quote!("examples/gfx999.ron", "tests/faulty.ron"));
        assert!(message.starts_with("tests/faulty.ron:4:54: unknown feature `mai-inst`"), "{message}");
    }

    #[test]
    fn a_missing_file_is_named() {
        assert!(error_of(quote!("absent.ron")).starts_with("can't read absent.ron: "));
    }
}
