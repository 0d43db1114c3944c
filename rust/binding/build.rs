fn main() {
    // Defines `Py_GIL_DISABLED` and the version flags.
    pyo3_build_config::use_pyo3_cfgs();

    // See `raw/shutdown.rs`. Only glibc unwinds the stack of a thread that exits.
    let target = |part| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" {
        println!("cargo::rustc-link-arg-cdylib=-Wl,--wrap=_Unwind_GetLanguageSpecificData");
    }
}
