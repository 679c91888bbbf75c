framejet_module(tasks USES model preprocess draw LINKS yaml-cpp EMBEDS ../preprocess/sampling.cuh)
