//! Writes the class file of a class that has only fields.

const JAVA_8: u16 = 52;
const FINAL_SYNTHETIC_CLASS: u16 = 0x1030;
const PRIVATE: u16 = 0x2;
const STATIC: u16 = 0x8;

pub struct ClassFile {
    pool: Vec<u8>,
    constants: u16,
    /// This class and its superclass.
    family: [u16; 2],
    fields: Vec<[u16; 4]>,
}

impl ClassFile {
    pub fn new(name: &str, superclass: &str) -> ClassFile {
        let mut file =
            ClassFile { pool: Vec::new(), constants: 0, family: [0; 2], fields: Vec::new() };
        file.family = [name, superclass].map(|name| {
            let name = file.text(name);
            file.constant(7, name, &[])
        });
        file
    }

    pub fn add_field(&mut self, name: &str, signature: &str, is_static: bool) {
        let access = if is_static { PRIVATE | STATIC } else { PRIVATE };
        let field = [access, self.text(name), self.text(signature), 0];
        self.fields.push(field);
    }

    pub fn bytes(&self) -> Vec<u8> {
        let head = [0xcafe, 0xbabe, 0, JAVA_8, self.constants + 1];
        let [this, superclass] = self.family;
        let class = [FINAL_SYNTHETIC_CLASS, this, superclass, 0, self.fields.len() as u16];
        // No methods and no attributes follow the fields.
        let tail = class.into_iter().chain(self.fields.concat()).chain([0, 0]);
        let head = head.into_iter().flat_map(u16::to_be_bytes);
        head.chain(self.pool.iter().copied()).chain(tail.flat_map(u16::to_be_bytes)).collect()
    }

    fn text(&mut self, text: &str) -> u16 {
        self.constant(1, text.len() as u16, text.as_bytes())
    }

    fn constant(&mut self, tag: u8, number: u16, rest: &[u8]) -> u16 {
        self.pool.push(tag);
        self.pool.extend(number.to_be_bytes());
        self.pool.extend(rest);
        self.constants += 1;
        self.constants
    }
}
