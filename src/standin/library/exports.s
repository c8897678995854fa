# The start of each library that stands in for one of NVIDIA's. The build adds an `export` line for each function.
# All of them hand their name and their arguments to the client, so none needs to know its own signature.
.intel_syntax noprefix
.section .note.GNU-stack, "", @progbits

.macro export function
    .section .rodata
.Lname\@:
    .asciz "\function"
    .text
    .globl \function
    .type \function, @function
\function:
    lea r11, [rip + .Lname\@]
    jmp forward
.endm

# Puts the arguments that came in registers just below the return address, above which lie the others.
.text
forward:
    .cfi_startproc
    .irp register, r9, r8, rcx, rdx, rsi, rdi
    push \register
    .cfi_adjust_cfa_offset 8
    .endr
    mov rdi, r11
    mov rsi, rsp
    mov edx, OFFSET LIBRARY
    push rax
    .cfi_adjust_cfa_offset 8
    call [rip + vyre_script_forward@GOTPCREL]
    add rsp, 56
    .cfi_adjust_cfa_offset -56
    ret
    .cfi_endproc
