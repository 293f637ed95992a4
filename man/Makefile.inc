dist_man_MANS += man/drover-workerd.8
dist_man_MANS += man/drover-protocol.7
dist_man_MANS += man/droverctl.1
