/* Intel's reference decoder, for tests and benchmarks.

   libipt packets TRACE                            each packet but PAD, with its offset and payload
   libipt flow TRACE [FILE OFFSET SIZE ADDRESS]... each instruction's address
   libipt count TRACE [...]                        the number of instructions, from the block decoder */

#include <fcntl.h>
#include <inttypes.h>
#include <intel-pt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void check(int status) {
    if (status < 0 && status != -pte_eos) {
        fprintf(stderr, "libipt: %s\n", pt_errstr(pt_errcode(status)));
        exit(1);
    }
}

static void print_packet(const struct pt_packet *packet) {
    const char *name = "other";
    uint64_t value = 0;
    switch (packet->type) {
    case ppt_psb: name = "PSB"; break;
    case ppt_psbend: name = "PSBEND"; break;
    case ppt_ovf: name = "OVF"; break;
    case ppt_tip: name = "TIP"; break;
    case ppt_tip_pge: name = "TIP.PGE"; break;
    case ppt_tip_pgd: name = "TIP.PGD"; break;
    case ppt_fup: name = "FUP"; break;
    case ppt_tnt_8:
    case ppt_tnt_64: name = "TNT", value = packet->payload.tnt.payload | 1ull << packet->payload.tnt.bit_size; break;
    case ppt_tsc: name = "TSC", value = packet->payload.tsc.tsc; break;
    case ppt_tma: name = "TMA", value = packet->payload.tma.ctc | packet->payload.tma.fc << 16; break;
    case ppt_mtc: name = "MTC", value = packet->payload.mtc.ctc; break;
    case ppt_cyc: name = "CYC", value = packet->payload.cyc.value; break;
    case ppt_cbr: name = "CBR", value = packet->payload.cbr.ratio; break;
    case ppt_pip: name = "PIP", value = packet->payload.pip.cr3; break;
    default: break;
    }
    if (packet->type == ppt_fup || strncmp(name, "TIP", 3) == 0)
        value = packet->payload.ip.ip & 0xffff;
    printf("%s %" PRIx64 "\n", name, value);
}

static void packets(const struct pt_config *config) {
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(config);
    int status = pt_pkt_sync_forward(decoder);
    while (status >= 0) {
        struct pt_packet packet;
        uint64_t offset;
        check(pt_pkt_get_offset(decoder, &offset));
        status = pt_pkt_next(decoder, &packet, sizeof packet);
        if (status >= 0 && packet.type != ppt_pad) {
            printf("%" PRIu64 " ", offset);
            print_packet(&packet);
        }
    }
    check(status);
}

static void flow(const struct pt_config *config, struct pt_image *image) {
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(config);
    check(pt_insn_set_image(decoder, image));
    int status = pt_insn_sync_forward(decoder);
    while (status >= 0) {
        struct pt_event event;
        struct pt_insn instruction = {0};
        if (status & pts_event_pending)
            status = pt_insn_event(decoder, &event, sizeof event);
        else
            status = pt_insn_next(decoder, &instruction, sizeof instruction);
        if (instruction.size != 0)
            printf("%" PRIx64 "\n", instruction.ip);
    }
    check(status);
}

static void count(const struct pt_config *config, struct pt_image *image) {
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
    uint64_t instructions = 0;
    check(pt_blk_set_image(decoder, image));
    int status = pt_blk_sync_forward(decoder);
    while (status >= 0) {
        struct pt_event event;
        struct pt_block block;
        block.ninsn = 0;
        if (status & pts_event_pending)
            status = pt_blk_event(decoder, &event, sizeof event);
        else
            status = pt_blk_next(decoder, &block, sizeof block);
        instructions += block.ninsn;
    }
    check(status);
    printf("%" PRIu64 "\n", instructions);
}

int main(int argc, char **argv) {
    int file = argc >= 3 ? open(argv[2], O_RDONLY) : -1;
    if (file < 0) {
        fputs("usage: libipt packets|flow|count TRACE [FILE OFFSET SIZE ADDRESS]...\n", stderr);
        return 2;
    }
    struct pt_config config;
    size_t size = lseek(file, 0, SEEK_END);
    pt_config_init(&config);
    config.begin = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    config.end = config.begin + size;

    /* Sections in this cache get a block cache, which is libipt at its fastest. */
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    struct pt_image *image = pt_image_alloc(NULL);
    check(pt_iscache_set_limit(cache, 1ull << 30));
    for (int at = 3; at + 3 < argc; at += 4) {
        uint64_t numbers[3];
        for (int index = 0; index < 3; index++)
            numbers[index] = strtoull(argv[at + 1 + index], NULL, 0);
        int section = pt_iscache_add_file(cache, argv[at], numbers[0], numbers[1], numbers[2]);
        check(section);
        check(pt_image_add_cached(image, cache, section, NULL));
    }

    if (strcmp(argv[1], "packets") == 0)
        packets(&config);
    else if (strcmp(argv[1], "flow") == 0)
        flow(&config, image);
    else
        count(&config, image);
    return 0;
}
