# Two machines of four GPUs. Launch on each, with its --machine_rank and the first one's --main_process_ip.
# output_dir must be on storage that all of them share.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 8
use_cpu: false
mixed_precision: "no"  # the run turns bf16 on itself where the card has it
dynamo_config: {dynamo_backend: "NO"}
machine_rank: 0
main_process_port: 29500
rdzv_backend: static
same_network: true
