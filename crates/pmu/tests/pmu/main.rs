mod identity;
mod imports;
mod tables;
