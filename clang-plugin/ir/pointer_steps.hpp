// The IR's part in the pointer maps.
#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace weft::plugin {

/// Marks the allocas that the front end made, before the optimiser makes others whose types say
/// nothing of what they hold.
void note_declared_types(llvm::Module& module);

// These run just before instruction selection, since the code generator's own IR passes make most
// of the pointers that leave their objects.

/// Aligns the objects that may hold pointers, and marks what the machine code will not show.
void describe_values(llvm::Function& function);
/// Keeps an object's own pointer alive for as long as one that may have left the object is.
void keep_bases_alive(llvm::Function& function);
/// Covers the spans in which a pointer lives only as an integer, or only in a jmp_buf.
void cover_hidden_pointers(llvm::Function& function);

}  // namespace weft::plugin
