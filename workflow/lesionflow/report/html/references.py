"""Citations of the methods, by the key that sections pass to `Section.set_metadata`."""

REFERENCES = {
    "ofir-geva": "Ofir-Geva S, Meilijson I, Frenkel-Toledo S, Soroker N (2022). Use of "
    "multi-perturbation Shapley analysis in lesion studies of functional networks: the case of "
    "upper limb paresis. Human Brain Mapping. doi:10.1002/hbm.26105",
    "maruyama": "Maruyama Y, George EI (2011). Fully Bayes factors with a generalized g-prior. Annals of Statistics.",
    "snakemake": "Mölder F et al. (2021). Sustainable data analysis with Snakemake. F1000Research.",
    "zavaglia": "Zavaglia M, Forkert ND, Cheng B, Gerloff C, Thomalla G, Hilgetag CC (2015). Mapping causal "
    "functional contributions derived from the clinical assessment of brain damage after stroke.",
    "smith": "Smith DV, Clithero JA, Rorden C, Karnath HO (2013). Decoding the anatomical network of spatial "
    "attention. PNAS. doi:10.1073/pnas.1210126110",
    "roehrig": "Röhrig L, Wiesen D, Li D, Karnath HO. Predicting individual long-term prognosis of spatial "
    "neglect based on acute stroke patient data.",
    "gholipour": "Gholipour T, DeMarco A, You X, Englot DJ, Turkeltaub PE, Koubeissi MZ, Gaillard WD, Morgan VL. "
    "Functional anomaly mapping lateralizes temporal lobe epilepsy with high accuracy in "
    "individual patients. Preprint.",
    "bates": "Bates E et al. (2003). Voxel-based lesion-symptom mapping. Nature Neuroscience.",
    "zhang": "Zhang Y, Kimberg DY, Coslett HB, Schwartz MF, Wang Z (2014). Multivariate lesion-symptom "
    "mapping using support vector regression. Human Brain Mapping.",
    "libsvm": "Chang CC, Lin CJ (2011). LIBSVM: a library for support vector machines. ACM Transactions "
    "on Intelligent Systems and Technology.",
}
