//! Our two classes in the JVM. They are defined once, and stay for the life of the process.

use std::ffi::CString;
use std::sync::OnceLock;

use tenure_recording::carried::{
    PAGE, PAGE_BYTES, PAGE_FIELDS, PAGE_STATICS, SAMPLE, SAMPLE_ADDRESS, SAMPLE_FIELDS, page_words,
};

use super::class_file::ClassFile;
use crate::jvm::objects::{Field, Method};
use crate::jvm::{Jni, Object, Vm, Weak};

/// The static field of each class that holds its instances, in an array of arrays.
const POOL_FIELD: &str = "shelf";

/// A failure is never repeated: each may cost full collections.
static CLASSES: OnceLock<Option<Classes>> = OnceLock::new();

pub struct Classes {
    pub sample: Class,
    pub page: Class,
    pub referent: Field,
    /// Stands in for the referent of a humongous array.
    pub address: Field,
}

pub struct Class {
    /// Weak, so that we add no JNI root; the boot loader's classes are never unloaded.
    pub handle: Weak,
    /// The `long` fields, in the order of the format.
    pub fields: Vec<Field>,
    pub statics: Vec<Field>,
    pub pool: Field,
    /// The most that an instance takes, under any layout.
    pub bytes: u64,
    /// A superclass whose constructor must run.
    parent: Option<(Weak, Method)>,
}

impl Classes {
    pub fn get(vm: &Vm, jni: Jni) -> Option<&'static Classes> {
        if CLASSES.get().is_none() && !super::metaspace::is_nearly_full(vm) {
            let _ = CLASSES.set(Classes::define(vm, jni));
        }
        CLASSES.get()?.as_ref()
    }

    fn define(vm: &Vm, jni: Jni) -> Option<Classes> {
        // A phantom reference follows an object through its finalization, but JDK 8 never clears one.
        let parent = match vm.java {
            8 => c"java/lang/ref/WeakReference",
            _ => c"java/lang/ref/PhantomReference",
        };
        let fields: Vec<_> =
            SAMPLE_FIELDS.into_iter().chain([SAMPLE_ADDRESS]).map(str::to_owned).collect();
        let sample = Class::define(jni, SAMPLE, parent.to_str().ok()?, &fields, &[])?;
        let parent = jni.find_class(parent)?;
        let signature = "(Ljava/lang/Object;Ljava/lang/ref/ReferenceQueue;)V";
        let constructor = jni.method(parent, "<init>", signature)?;
        let fields: Vec<_> =
            PAGE_FIELDS.map(str::to_owned).into_iter().chain(page_words()).collect();
        let page = Class::define(jni, PAGE, "java/lang/Object", &fields, &PAGE_STATICS)?;
        Some(Classes {
            referent: jni.field(parent, "referent", "Ljava/lang/Object;")?,
            address: *sample.fields.last()?,
            sample: Class {
                bytes: 80,
                parent: Some((jni.new_weak(parent)?, constructor)),
                ..sample
            },
            page: Class { bytes: PAGE_BYTES as u64 + 48, ..page },
        })
    }
}

impl Class {
    fn define(
        jni: Jni,
        name: &str,
        parent: &str,
        fields: &[String],
        statics: &[&str],
    ) -> Option<Class> {
        let name = name.replace('.', "/");
        let pool = format!("[[L{name};");
        let mut file = ClassFile::new(&name, parent);
        fields.iter().for_each(|field| file.add_field(field, "J", false));
        statics.iter().for_each(|field| file.add_field(field, "J", true));
        file.add_field(POOL_FIELD, &pool, true);
        // Another copy of the agent may have defined it.
        let class = jni
            .define_boot_class(&file.bytes())
            .or_else(|| jni.find_class(&CString::new(name).ok()?))?;
        let fields = fields.iter().map(|field| jni.field(class, field, "J"));
        let statics = statics.iter().map(|field| jni.static_field(class, field, "J"));
        Some(Class {
            fields: fields.collect::<Option<_>>()?,
            statics: statics.collect::<Option<_>>()?,
            pool: jni.static_field(class, POOL_FIELD, &pool)?,
            handle: jni.new_weak(class)?,
            bytes: 0,
            parent: None,
        })
    }

    pub fn instantiate(&self, jni: Jni) -> Option<Object> {
        let object = jni.allocate(jni.strengthen(&self.handle)?)?;
        if let Some((parent, constructor)) = &self.parent {
            jni.construct(object, jni.strengthen(parent)?, *constructor)?;
        }
        Some(object)
    }

    pub fn set_static(&self, jni: Jni, field: Field, value: u64) {
        if let Some(class) = jni.strengthen(&self.handle) {
            jni.set_static_long(class, field, value);
            jni.delete_local(class);
        }
    }
}
