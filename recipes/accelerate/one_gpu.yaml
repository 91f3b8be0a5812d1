# The first GPU. CUDA_VISIBLE_DEVICES chooses another.
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_machines: 1
num_processes: 1
use_cpu: false
mixed_precision: "no"  # the run turns bf16 on itself where the card has it
dynamo_config: {dynamo_backend: "NO"}
