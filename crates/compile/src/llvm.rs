//! LLVM's shared library, loaded at run time, for IR that needs no front end.
//!
//! Starting clang takes ten times as long as compiling a small kernel, and a program that carries
//! HSAIL compiles each time that it runs.

use crate::{Error, toolchain::NEWEST_TO_LOOK_FOR};
use libloading::Library;
use std::{
    cell::RefCell,
    ffi::{CStr, CString, OsString, c_char, c_void},
    io::Write,
    ptr::null_mut,
    sync::{LazyLock, Mutex, PoisonError, mpsc},
    thread,
};
use wavesmith_isa::{Setting, Target};

/// The first that declares intrinsics by itself. It is also the quickest.
const OLDEST: u32 = 19;
const TRIPLE: &CStr = c"amdgcn-amd-amdhsa";

/// HSAIL has been through an optimiser. These only rebuild SSA form and tidy it, so that the machine
/// code keeps the source's shape. The last finds the initial registers that a kernel can do without.
const PASSES: &CStr = c"function(sroa,simplifycfg),cgscc(inline),globaldce,deadargelim,\
    function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,infer-alignment),amdgpu-attributor";

/// LLVM cannot see how much LDS a launch adds, and LLVM 19 misaligns a private array that it moves there.
const COMMAND_LINE: [&CStr; 2] = [c"wavesmith", c"-disable-promote-alloca-to-lds"];

/// LLVM recurses along chains of instructions.
const STACK_BYTES: usize = 256 << 20;

type Handle = *mut c_void;
type Message = *mut c_char;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Api {
            fn of(library: Library) -> Result<Self, libloading::Error> {
                Ok(Self {
                    // SAFETY: these are the types in LLVM's C headers.
                    $($name: *unsafe { library.get(stringify!($name)) }?,)*
                    _library: library,
                })
            }
        }
    };
}

functions! {
    LLVMGetVersion(&mut u32, &mut u32, &mut u32);
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMInitializeAMDGPUAsmParser();
    LLVMParseCommandLineOptions(i32, *const *const c_char, *const c_char);
    LLVMInstallFatalErrorHandler(unsafe extern "C" fn(*const c_char));
    LLVMGetTargetFromTriple(*const c_char, &mut Handle, &mut Message) -> i32;
    LLVMCreateTargetMachine(Handle, *const c_char, *const c_char, *const c_char, u32, u32, u32) -> Handle;
    LLVMCreateTargetDataLayout(Handle) -> Handle;
    LLVMContextCreate() -> Handle;
    LLVMContextDispose(Handle);
    LLVMContextSetDiagnosticHandler(Handle, unsafe extern "C" fn(Handle, Handle), Handle);
    LLVMGetDiagInfoSeverity(Handle) -> u32;
    LLVMGetDiagInfoDescription(Handle) -> Message;
    LLVMDisposeMessage(Message);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> Handle;
    LLVMParseIRInContext(Handle, Handle, &mut Handle, &mut Message) -> i32;
    LLVMSetModuleDataLayout(Handle, Handle);
    LLVMVerifyModule(Handle, u32, &mut Message) -> i32;
    LLVMCreatePassBuilderOptions() -> Handle;
    LLVMRunPasses(Handle, *const c_char, Handle, Handle) -> Handle;
    LLVMGetErrorMessage(Handle) -> Message;
    LLVMDisposeErrorMessage(Message);
    LLVMTargetMachineEmitToMemoryBuffer(Handle, Handle, u32, &mut Message, &mut Handle) -> i32;
    LLVMGetBufferStart(Handle) -> *const u8;
    LLVMGetBufferSize(Handle) -> usize;
    LLVMDisposeMemoryBuffer(Handle);
}

static API: LazyLock<Result<Api, String>> = LazyLock::new(|| {
    let advice = format!(
        "HSAIL needs the shared library of LLVM {OLDEST} or later. On Debian or Ubuntu:\n    \
         apt install libllvm{OLDEST}\nWAVESMITH_LLVM names the library."
    );
    let usual = (OLDEST..=NEWEST_TO_LOOK_FOR).map(|major| format!("libLLVM.so.{major}.1").into());
    match crate::process::variable("WAVESMITH_LLVM") {
        Some(name) => Api::open(name).map_err(|cause| format!("WAVESMITH_LLVM: {cause}\n{advice}")),
        None => usual
            .into_iter()
            .find_map(|name| Api::open(name).ok())
            .ok_or(advice),
    }
});

type Outcome = Result<Vec<u8>, String>;

thread_local! {
    /// Where this thread's compilation reports. The first report counts.
    static REPORT: RefCell<Option<mpsc::Sender<Outcome>>> = const { RefCell::new(None) };
}

/// Returns whether the thread is one of ours.
fn report(outcome: Outcome) -> bool {
    REPORT.with_borrow(|sender| sender.as_ref().map(|sender| sender.send(outcome)).is_some())
}

/// LLVM ends the process when this returns, so the thread stays here.
unsafe extern "C" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a C string.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
    if report(Err(reason.to_string())) {
        loop {
            thread::park();
        }
    }
    let _ = writeln!(std::io::stderr(), "LLVM ERROR: {reason}");
}

unsafe extern "C" fn on_diagnostic(diagnostic: Handle, _: Handle) {
    const ERROR: u32 = 0;
    let Ok(api) = &*API else { return };
    // SAFETY: LLVM passes a live diagnostic.
    unsafe {
        if (api.LLVMGetDiagInfoSeverity)(diagnostic) == ERROR {
            report(Err(api.take((api.LLVMGetDiagInfoDescription)(diagnostic))));
        }
    }
}

/// What compiles for one target. Making one takes as long as a small kernel does, so they are kept.
struct Machine {
    target: Target,
    machine: Handle,
    layout: Handle,
    options: Handle,
}

// SAFETY: LLVM's objects may change threads, and a machine has one user at a time.
unsafe impl Send for Machine {}

impl Api {
    fn open(name: OsString) -> Result<Self, String> {
        // SAFETY: LLVM's initialisers only fill its own tables.
        let library = unsafe { Library::new(&name) };
        let cannot = |error| format!("cannot use {}: {error}", name.display());
        let api = library.and_then(Self::of).map_err(cannot)?;
        let mut major = 0;
        // SAFETY: they take only places for numbers, static strings and a handler.
        unsafe {
            (api.LLVMGetVersion)(&mut major, &mut 0, &mut 0);
            if major < OLDEST {
                return Err(format!("{} is LLVM {major}", name.display()));
            }
            (api.LLVMInitializeAMDGPUTargetInfo)();
            (api.LLVMInitializeAMDGPUTarget)();
            (api.LLVMInitializeAMDGPUTargetMC)();
            (api.LLVMInitializeAMDGPUAsmPrinter)();
            (api.LLVMInitializeAMDGPUAsmParser)();
            let words = COMMAND_LINE.map(CStr::as_ptr);
            (api.LLVMParseCommandLineOptions)(words.len() as i32, words.as_ptr(), c"".as_ptr());
            (api.LLVMInstallFatalErrorHandler)(on_fatal_error);
        }
        Ok(api)
    }

    /// # Safety
    /// `message` is a string from LLVM that is ours to free.
    unsafe fn take(&self, message: Message) -> String {
        // SAFETY: by the contract.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.LLVMDisposeMessage)(message);
            text
        }
    }

    /// Makes a call that says whether it failed, and then leaves a message.
    fn check(&self, call: impl FnOnce(&mut Message) -> i32) -> Result<(), String> {
        let mut message = null_mut();
        let failed = call(&mut message) != 0;
        // SAFETY: every caller passes the place on to LLVM.
        let text = (!message.is_null()).then(|| unsafe { self.take(message) });
        if failed {
            Err(text.unwrap_or_default())
        } else {
            Ok(())
        }
    }

    fn machine(&self, target: Target) -> Result<Machine, String> {
        const DEFAULT_LEVEL: u32 = 2;
        const POSITION_INDEPENDENT: u32 = 2;
        let feature = |(name, setting)| match setting {
            Setting::Any => None,
            Setting::Off => Some(format!("-{name}")),
            Setting::On => Some(format!("+{name}")),
        };
        let settings = [("sramecc", target.sramecc), ("xnack", target.xnack)];
        let features: Vec<_> = settings.into_iter().filter_map(feature).collect();
        let [processor, features] = [target.processor.name, &features.join(",")]
            .map(|text| CString::new(text).expect("our names have no NUL"));
        let (triple, mut family) = (TRIPLE.as_ptr(), null_mut());
        // SAFETY: the strings outlive the calls, and each handle comes from the call before.
        unsafe {
            self.check(|message| (self.LLVMGetTargetFromTriple)(triple, &mut family, message))?;
            let machine = (self.LLVMCreateTargetMachine)(
                family,
                triple,
                processor.as_ptr(),
                features.as_ptr(),
                DEFAULT_LEVEL,
                POSITION_INDEPENDENT,
                0,
            );
            Ok(Machine {
                target,
                machine,
                layout: (self.LLVMCreateTargetDataLayout)(machine),
                options: (self.LLVMCreatePassBuilderOptions)(),
            })
        }
    }

    fn compile(&self, ir: &str, target: Target) -> Outcome {
        static IDLE: Mutex<Vec<Machine>> = Mutex::new(Vec::new());
        let idle = || IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().extract_if(.., |kept| kept.target == target).next();
        let machine = kept.map_or_else(|| self.machine(target), Ok)?;
        // SAFETY: the context is new, and nothing of it outlives it.
        let outcome = unsafe {
            let context = (self.LLVMContextCreate)();
            (self.LLVMContextSetDiagnosticHandler)(context, on_diagnostic, null_mut());
            let outcome = self.compile_in(context, ir, &machine);
            (self.LLVMContextDispose)(context);
            outcome
        };
        idle().push(machine);
        outcome
    }

    /// # Safety
    /// `context` is live, and this thread's alone. It comes to own the module.
    unsafe fn compile_in(&self, context: Handle, ir: &str, own: &Machine) -> Outcome {
        const RETURN_STATUS: u32 = 2;
        const OBJECT_FILE: u32 = 1;
        let (mut module, mut object) = (null_mut(), null_mut());
        // SAFETY: each handle is used only after the call that makes it has succeeded. The parser
        // takes over its buffer.
        unsafe {
            let text = (self.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                ir.as_ptr(),
                ir.len(),
                c"hsail".as_ptr(),
            );
            self.check(|message| (self.LLVMParseIRInContext)(context, text, &mut module, message))?;
            (self.LLVMSetModuleDataLayout)(module, own.layout);
            self.check(|message| (self.LLVMVerifyModule)(module, RETURN_STATUS, message))?;
            let error = (self.LLVMRunPasses)(module, PASSES.as_ptr(), own.machine, own.options);
            if !error.is_null() {
                let message = (self.LLVMGetErrorMessage)(error);
                let text = CStr::from_ptr(message).to_string_lossy().into_owned();
                (self.LLVMDisposeErrorMessage)(message);
                return Err(text);
            }
            self.check(|message| {
                (self.LLVMTargetMachineEmitToMemoryBuffer)(
                    own.machine,
                    module,
                    OBJECT_FILE,
                    message,
                    &mut object,
                )
            })?;
            let (start, size) = (
                (self.LLVMGetBufferStart)(object),
                (self.LLVMGetBufferSize)(object),
            );
            let bytes = std::slice::from_raw_parts(start, size).to_vec();
            (self.LLVMDisposeMemoryBuffer)(object);
            Ok(bytes)
        }
    }
}

/// The text of an LLVM module, as a relocatable object.
pub fn compile(ir: String, target: Target) -> Result<Vec<u8>, Error> {
    let api = API
        .as_ref()
        .map_err(|advice| Error::NoToolchain(advice.clone()))?;
    let (sender, receiver) = mpsc::channel();
    let work = move || {
        REPORT.set(Some(sender));
        report(api.compile(&ir, target));
    };
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    worker.map_err(Error::io("start a thread for", "LLVM"))?;
    let outcome = receiver.recv().unwrap_or(Err("it stopped".into()));
    outcome.map_err(|cause| Error::Failed(format!("error: LLVM cannot compile it: {cause}")))
}
